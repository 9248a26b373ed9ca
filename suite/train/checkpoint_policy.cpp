#include <tuple>
#include <utility>

#include <fmt/format.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/checkpoint/layout_names.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {
namespace {

/// Parses the history that is stored with a checkpoint. Returns null if there is none.
boost::json::value history_of(const checkpoint::Found& found) {
  if (found.history.empty()) return nullptr;
  return results::parse_json(found.history, "the history of " + found.path,
                             results::Syntax::strict);
}

/// Refuses a checkpoint of another training. It may not be the one that `peek` has read, if that
/// was damaged.
void require_same_training(const checkpoint::Found& found, const TrainRecipe& recipe) {
  const checkpoint::Settings changed = changed_settings(found, recipe);
  if (changed.empty()) return;
  throw SharedFailure(ExitCode::bad_input, fmt::format("{}: it was saved with other settings: {}",
                                                       found.path, changed.begin()->second));
}

/// Adds to the notes those options of saving that are not the defaults.
void add_saving_notes(const SavingOptions& options, checkpoint::Settings& notes) {
  const checkpoint::FolderOptions defaults;
  const checkpoint::FolderOptions& files = options.files;
  if (options.every_steps) notes["checkpoint_every"] = fmt::to_string(*options.every_steps);
  if (options.every_epochs) notes["checkpoint_epochs"] = fmt::to_string(*options.every_epochs);
  if (files.keep != defaults.keep) notes["keep"] = fmt::to_string(files.keep);
  if (files.layout != defaults.layout)
    notes["checkpoint_layout"] = checkpoint::layout_names[static_cast<int>(files.layout)].name;
}

/// Gives the options that no flag has set the values with which a checkpoint was saved.
void adopt_saving_options(const checkpoint::Found& found, SavingOptions& options) {
  const checkpoint::Settings& notes = found.notes;
  const auto count = [&](const char* key, std::int64_t most) -> std::optional<std::int64_t> {
    if (!notes.contains(key)) return std::nullopt;
    return static_cast<std::int64_t>(parse_count(notes.at(key), found.path + ": " + key, 0, most));
  };
  if (!options.every_steps && !options.every_epochs) {
    options.every_steps = count("checkpoint_every", INT64_MAX);
    options.every_epochs = count("checkpoint_epochs", INT64_MAX);
  }
  checkpoint::FolderOptions& files = options.files;
  if (!options.has_keep)
    files.keep = static_cast<int>(count("keep", INT32_MAX).value_or(files.keep));
  if (!options.has_per_rank)
    files.per_rank = found.path != checkpoint::FileName{.step = found.step}.path_in(options.folder);
  if (!options.has_layout && notes.contains("checkpoint_layout")) {
    files.layout = detail::find_named(checkpoint::layout_names, notes.at("checkpoint_layout"),
                                      "checkpoint layout")
                       .value;
  }
}

}  // namespace

template <class Call>
void CheckpointPolicy::call_folder(const char* name, const Call& call) {
  try {
    ranks_.watched(name, call);
  } catch (const checkpoint::Refusal& refusal) {
    throw SharedFailure(ExitCode::bad_input, refusal.what());
  } catch (const checkpoint::Failure& failure) {
    throw SharedFailure(ExitCode::failure, failure.what());
  }
  for (const std::string& warning : folder_->take_warnings()) {
    if (printed_warnings_.insert(warning).second) ranks_.print_from_root("warning: " + warning);
  }
}

CheckpointPolicy::CheckpointPolicy(const Ranks& ranks, SavingOptions options)
    : ranks_(ranks), options_(std::move(options)) {
  checkpoint::silence_hdf5();
  open_folder();
  if (!options_.resume && !folder_->empty()) {
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format(
            "{} already holds checkpoints, which may be another run's; give --resume to go on from "
            "them, or another folder",
            options_.folder));
  }
}

void CheckpointPolicy::open_folder() {
  call_folder("opening the checkpoints",
              [&] { folder_.emplace(options_.folder, ranks_.transport(), options_.files); });
}

std::optional<checkpoint::Found> CheckpointPolicy::peek() {
  if (folder_->empty()) return std::nullopt;
  std::optional<checkpoint::Found> found;
  call_folder("reading a checkpoint", [&] { found = folder_->peek(); });
  if (!found) {
    throw SharedFailure(ExitCode::bad_input,
                        fmt::format("every checkpoint in {0} is damaged, and none opens; see "
                                    "fusedstep inspect {0}",
                                    options_.folder));
  }
  const auto file_options = [&] {
    return std::tuple(options_.files.keep, options_.files.per_rank, options_.files.layout);
  };
  const auto opened_with = file_options();
  ranks_.run_or_fail_all([&] {
    if (const boost::json::value history = history_of(*found); !history.is_null())
      warnings_ = results::Node(history, "the history of " + found->path).at("warnings").object();
    adopt_saving_options(*found, options_);
  });
  if (file_options() != opened_with) open_folder();
  return found;
}

void CheckpointPolicy::merge_warnings(boost::json::object& warnings) {
  constexpr std::string_view earlier = "in an earlier launch, ";
  for (const auto& warning : warnings_) {
    const std::string text = results::plain_text(warning.value());
    warnings.emplace(warning.key(), text.starts_with(earlier) ? text : std::string(earlier) + text);
  }
  warnings_ = warnings;
}

bool CheckpointPolicy::resume(Trainer& trainer) {
  std::optional<checkpoint::Found> found;
  call_folder("reading a checkpoint",
              [&] { found = folder_->resume(trainer.optimizer(), run_of(trainer.recipe())); });
  if (!found) return false;
  require_same_training(*found, trainer.recipe());
  if (const auto commit = found->notes.find("commit"); commit != found->notes.end())
    resumed_commit_ = commit->second;
  ranks_.run_or_fail_all([&] { history_ = history_of(*found); });
  trainer.sync_with_optimizer();
  last_step_ = found->step;
  last_path_ = found->path;
  return true;
}

bool CheckpointPolicy::is_due(const Trainer& trainer) const {
  const std::int64_t step = trainer.steps_done();
  const std::int64_t steps_per_epoch = trainer.recipe().batches.steps_per_epoch();
  const auto ends = [](std::int64_t count, std::optional<std::int64_t> every) {
    return every > 0 && count % *every == 0;
  };
  const std::int64_t every_epochs = options_.every_epochs.value_or(options_.every_steps ? 0 : 1);
  return step != last_step_ && step > 0 &&
         (step == trainer.recipe().steps || ends(step, options_.every_steps) ||
          (step % steps_per_epoch == 0 && ends(step / steps_per_epoch, every_epochs)));
}

void CheckpointPolicy::save(Trainer& trainer, boost::json::object history) {
  if (trainer.steps_done() == last_step_) return;
  history["warnings"] = results::redacted(warnings_);
  save_as(trainer, trainer.steps_done(), ranks_.is_root() ? results::format_json(history) : "");
}

void CheckpointPolicy::save_as(Trainer& trainer, std::int64_t label,
                               const std::string& history_text) {
  const TrainRecipe& recipe = trainer.recipe();
  checkpoint::Settings notes = notes_of(recipe, trainer.steps_done());
  if (!recipe.options.empty()) add_saving_notes(options_, notes);
  // The ranks may have different working folders, but must write the same notes.
  if (const auto path = notes.find("input_path"); path != notes.end())
    path->second = ranks_.gather(ranks_.is_root() ? path->second : "").front();
  const results::ScratchPath unfinished_files(folder_->scratch_folder());
  call_folder("writing a checkpoint", [&] {
    last_path_ = folder_->save(label, trainer.optimizer(), run_of(recipe), notes, history_text);
  });
  last_step_ = label;
}

}  // namespace fusedstep::suite
