#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/cases/saved_arguments.hpp>
#include <fusedstep/suite/cases/saved_training.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/data_files.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

Arguments only_named(const Arguments& arguments, std::initializer_list<const char*> names) {
  Arguments kept;
  for (const char* name : names) {
    if (arguments.contains(name)) kept[name] = arguments.at(name);
  }
  return kept;
}

bool is_switched_on(const Arguments& arguments, const char* name) {
  return arguments.contains(name) && arguments.at(name) == OptionValue(true);
}

/// Returns "model" or "data" if that option chooses the input, and otherwise an empty text. With a
/// model, the data can only be synthetic.
std::string input_option(const Arguments& arguments) {
  if (arguments.contains("model")) return "model";
  return arguments.contains("data") ? "data" : "";
}

/// Returns the path that the arguments give for the data or the model, or else an empty text.
std::string named_path(const Arguments& arguments) {
  const std::string option = input_option(arguments);
  if (option.empty()) return "";
  const std::string text = text_of(arguments.at(option));
  const bool is_path =
      option == "model" ? is_model_path(text) : normalized_name(text) != "synthetic";
  return is_path ? text : "";
}

bool is_same_place(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return !one.empty() && !other.empty() && resolved(one) == resolved(other) && !error;
}

std::string spelled_as_flag(const std::string& name, const OptionValue& value) {
  if (const bool* on = std::get_if<bool>(&value)) return (*on ? "--" : "--no-") + dashed(name);
  return fmt::format("--{} {}", dashed(name), text_of(value));
}

/// Returns what differs about the data or the model, or an empty text.
std::string input_change(const checkpoint::Settings& changed) {
  for (const char* key : {"data", "model", "model_digest"}) {
    if (changed.contains(key)) return changed.at(key);
  }
  return "";
}

/// Combines a checkpoint's options with the flags. Whether a flag agrees is never judged by its
/// spelling: the training is validated with it, and the settings that result are compared.
class RecipeMerger {
 public:
  RecipeMerger(const checkpoint::Found& found, Arguments given, const JobFacts& job)
      : found_(found),
        job_(job),
        given_(std::move(given)),
        stored_(arguments_in_recipe(found)),
        has_recipe_(!stored_.empty()) {
    if (!has_recipe_) stored_ = arguments_in_settings(found);
    // `--workers ranks` keeps the number that the ranks of the first launch gave it.
    if (given_.contains("workers") && std::holds_alternative<std::string>(given_.at("workers")))
      given_.erase("workers");
  }

  ResumedTraining run() {
    if (const std::uint64_t seed = saved_seed(found_); seed != job_.seed) {
      bad_input("--seed {0} conflicts with {1}: seed was {2}, and is now {0}", job_.seed,
                found_.path, seed);
    }
    for (const char* search : {"auto_lr", "auto_batch"}) {
      if (has_recipe_ && is_switched_on(given_, search) && !is_switched_on(stored_, search))
        bad_input("--{} conflicts with {}: its training made no such search", dashed(search),
                  found_.path);
    }
    find_input();
    if (!agrees(merged(given_))) refuse();
    Arguments arguments = has_recipe_ ? merged(flags_that_count()) : without_defaults();
    ValidatedTraining valid = validated(arguments);
    const auto setting = [&](const char* key) {
      return found_.settings.contains(key) ? std::optional(found_.settings.at(key)) : std::nullopt;
    };
    return {.arguments = std::move(arguments),
            .settings = {.lr = setting("lr"), .batch = setting("batch"), .input_path = input_path_},
            .valid = std::move(valid)};
  }

 private:
  /// Returns the stored options with `flags` in their place. A flag also displaces the options that
  /// say the same in another way.
  Arguments merged(const Arguments& flags) const {
    Arguments all = stored_;
    const auto displace = [&](bool is_given, std::initializer_list<const char*> names) {
      if (!is_given) return;
      for (const char* name : names) all.erase(name);
    };
    displace(flags.contains("model"), {"data", "widths"});
    displace(!flags.contains("model") && (flags.contains("widths") || !named_path(flags).empty()),
             {"model"});
    displace(flags.contains("batch") || flags.contains("batch_per_worker"),
             {"batch", "batch_per_worker", "auto_batch"});
    displace(flags.contains("lr"), {"auto_lr"});
    displace(flags.contains("block"), {"by_column"});
    displace(is_switched_on(flags, "by_column"), {"block"});

    // A new length follows the schedule as it was laid out.
    const Arguments length = only_named(flags, {"steps", "epochs"});
    if (!length.empty() && length != only_named(stored_, {"steps", "epochs"})) {
      displace(true, {"steps", "epochs"});
      if (const auto note = found_.notes.find("schedule_steps"); note != found_.notes.end())
        all[note->first] = read_saved_value(found_, note->first, note->second);
    }
    for (const auto& [name, value] : flags) all[name] = value;
    return all;
  }

  /// Validates a training, with the checkpoint's values in place of any searches.
  ValidatedTraining validated(Arguments arguments) {
    for (const auto& [search, name] : {std::pair{"auto_lr", "lr"}, {"auto_batch", "batch"}}) {
      if (!is_switched_on(arguments, search) || !found_.settings.contains(name)) continue;
      arguments.erase(name == std::string_view("batch") ? "batch_per_worker" : name);
      arguments[name] = read_saved_value(found_, name, found_.settings.at(name));
    }
    TrainingOptions options = parse<TrainOptions>(arguments).training;
    options.input_path = input_path_;
    ValidatedTraining valid = validate_training(std::move(options), job_);
    if (!valid.definition.unmet_requirement.empty())
      bad_input("{}", valid.definition.unmet_requirement);
    loaded_ = valid.recipe;
    return valid;
  }

  checkpoint::Settings changes(const Arguments& arguments) {
    return changed_settings(found_, validated(arguments).recipe);
  }

  bool agrees(const Arguments& arguments) {
    try {
      return changes(arguments).empty();
    } catch (const std::invalid_argument&) {
      return false;
    }
  }

  /// Returns why the data or the model of these arguments is not the checkpoint's, or else "".
  std::string input_fault(const Arguments& arguments) {
    try {
      return input_change(changes(only_named(arguments, {"data", "model", "widths", "workers"})));
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
  }

  /// Finds the data or the model by its content, and refuses a flag that names another.
  void find_input() {
    const std::string option = input_option(given_);
    const bool had_model = found_.settings.contains("model");
    if (option.empty() || (had_model && option == "data" && named_path(given_).empty())) {
      has_recipe_ ? find_stored_input(had_model) : guess_input(had_model);
      return;
    }
    const std::string fault = input_fault(merged(only_named(given_, {"data", "model"})));
    if (!fault.empty()) {
      bad_input("{} conflicts with {}: {}", spelled_as_flag(option, given_.at(option)), found_.path,
                fault);
    }
    // Another spelling of the same place does not change the id.
    const std::string path = named_path(given_);
    const std::string stored_path =
        input_option(stored_).empty() ? default_data_folder : absolute_path();
    if (has_recipe_ && is_same_place(path, stored_path)) {
      input_path_ = path;
      given_.erase(option);
    }
  }

  std::string absolute_path() const {
    return found_.notes.contains("input_path") ? with_home(found_.notes.at("input_path")) : "";
  }

  /// Looks at the recipe's path, from the present working folder and then from the earlier one.
  void find_stored_input(bool had_model) {
    const auto fault_at = [&](const std::string& place) {
      // Reading a pipe or a device could take for ever.
      return results::is_stream(place) ? place + " is not a file" : input_fault(stored_);
    };
    std::string path = named_path(stored_);
    std::string fault = fault_at(path);
    if (fault.empty()) return;
    if (const std::string earlier = absolute_path(); !earlier.empty() && earlier != path) {
      path = input_path_ = earlier;
      fault = fault_at(path);
      if (fault.empty()) return;
    }
    bad_input(
        "{} needs the {} that it was trained with{}{}, so give --{} with its present place: {}",
        found_.path, had_model ? "model" : "data set", path.empty() ? "" : " at ", path,
        had_model ? "model" : "data", fault);
  }

  void guess_input(bool had_model) {
    for (const Arguments& input : possible_inputs(found_)) {
      if (!input_fault(merged(input)).empty()) continue;
      stored_.insert(input.begin(), input.end());
      return;
    }
    bad_input("{} holds no recipe, and knows its {} only by a digest; give --{} as at first",
              found_.path, had_model ? "model" : "data set", had_model ? "model" : "data");
  }

  /// Returns the flags that can change something although they agree with the checkpoint. The
  /// others are left out, so that their spelling does not change the id.
  Arguments flags_that_count() const {
    Arguments flags =
        only_named(given_, {"steps", "epochs", "schedule_steps", "data", "model", "overlap"});
    for (const auto& [name, value] : given_) {
      const bool limits_batch = name == "memory_limit" && is_switched_on(stored_, "auto_batch");
      if (is_launch_option(name) || limits_batch) flags[name] = value;
    }
    return flags;
  }

  /// Returns the flags with only those of a checkpoint's settings that differ from what the
  /// defaults give, since an id shows an option such as `lr` whenever it is set.
  Arguments without_defaults() {
    Arguments all = merged(given_);
    Arguments least = only_named(
        all, {"data", "model", "workers", "steps", "schedule_steps", "auto_lr", "auto_batch"});
    least.insert(given_.begin(), given_.end());
    if (agrees(least)) return least;
    // One default may depend on another option, as a loss scale does on `dynamic_scale`.
    for (int pass = 0; pass < 2; ++pass) {
      for (const auto& option : stored_) {
        Arguments fewer = all;
        if (!least.contains(option.first) && fewer.erase(option.first) > 0 && agrees(fewer))
          all = std::move(fewer);
      }
    }
    return all;
  }

  /// Returns what one flag changes, or an empty text.
  /// @param base Flags that choose the input.
  /// @param anyway What differs without this flag.
  std::string change_by(const std::string& name, Arguments base,
                        const checkpoint::Settings& anyway) {
    base[name] = given_.at(name);
    try {
      checkpoint::Settings changed = changes(merged(base));
      std::erase_if(changed, [&](const auto& change) {
        return change.first != name && anyway.contains(change.first);
      });
      if (changed.empty()) return "";
      // The nearest setting is named, such as `schedule` for `schedule_steps`.
      for (const std::string& key : {name, name.substr(0, name.find('_'))}) {
        if (changed.contains(key)) return changed.at(key);
      }
      return changed.begin()->second;
    } catch (const std::invalid_argument&) {
      // The other stored options may not fit this value, as SGD's momentum does not fit Adam.
      const std::string text = text_of(given_.at(name));
      const auto saved = found_.settings.find(name);
      if (saved == found_.settings.end() || saved->second == text) return "";
      return fmt::format("{} was {}, and is now {}", name, saved->second, text);
    }
  }

  /// Says why the training with all flags is not the checkpoint's.
  [[noreturn]] void refuse() {
    const std::string context = "with the recipe of " + found_.path;
    const Arguments inputs = only_named(given_, {"data", "model"});
    const checkpoint::Settings anyway =
        results::with_error_prefix(context, [&] { return changes(merged(inputs)); });
    std::vector<std::string> conflicts;
    for (const auto& [name, value] : given_) {
      if (inputs.contains(name)) continue;
      if (const std::string change = change_by(name, inputs, anyway); !change.empty()) {
        conflicts.push_back(fmt::format("{} conflicts with {}: {}", spelled_as_flag(name, value),
                                        conflicts.empty() ? found_.path : "it", change));
      }
    }
    if (!conflicts.empty()) bad_input("{}", fmt::join(conflicts, "; "));

    const checkpoint::Settings changed =
        results::with_error_prefix(context, [&] { return changes(merged(given_)); });
    const auto& [name, change] = *changed.begin();
    bad_input("{} does not hold all of its recipe, so give --{} as at first: {}", found_.path,
              dashed(name), change);
  }

  const checkpoint::Found& found_;
  const JobFacts& job_;
  Arguments given_, stored_;
  bool has_recipe_;
  std::string input_path_;
  TrainRecipe loaded_;  ///< It keeps the data and the model loaded from one validation to the next.
};

}  // namespace

std::uint64_t saved_seed(const checkpoint::Found& found) {
  if (!found.settings.contains("seed"))
    bad_input("{} was not written by fusedstep train, but by another program", found.path);
  return parse_count(found.settings.at("seed"), found.path + ": seed", 0, UINT64_MAX);
}

ResumedTraining resume_training(const checkpoint::Found& found, Arguments given,
                                const JobFacts& job) {
  return RecipeMerger(found, std::move(given), job).run();
}

ValidatedTraining validate_saved_training(const checkpoint::Found& found, const Arguments& given,
                                          JobFacts job) {
  job.seed = saved_seed(found);
  return resume_training(found, given, job).valid;
}

}  // namespace fusedstep::suite
