#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/models/gradient_files.hpp>
#include <fusedstep/suite/reproduce/input_search.hpp>
#include <fusedstep/suite/train/data_set.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {

/// One kind of input.
struct InputSearch::Role {
  std::string option;  ///< The option of a case that has its path.
  const char* noun;
  const char* flag;  ///< The flag of `reproduce` that says where it now lies.
  std::vector<std::string> ReproduceOptions::* given;
};

namespace {

namespace fs = std::filesystem;

/// Returns whether the program makes this model or data set itself.
bool is_generated(const std::string& option, const std::string& name) {
  if (option == "data") return name == "synthetic";
  return option == "model" && !is_model_path(name);
}

/// Returns the places that a recorded path may mean. A relative one starts from the working folder,
/// or from the folder of the report.
std::vector<std::string> recorded_places(const std::string& path, const Record& record) {
  std::vector<std::string> places{with_home(path)};
  if (fs::path(places[0]).is_absolute()) return places;
  const fs::path folder = fs::path(record.path).parent_path();
  if (!folder.empty()) places.push_back(folder / path);
  return places;
}

/// Returns the user's paths, with those first that have the recorded file's name. The order decides
/// only between models of equal shapes whose weights the file does not identify.
std::vector<std::string> namesakes_first(std::vector<std::string> paths, const std::string& path) {
  std::ranges::sort(paths, {}, [&](const std::string& given) {
    return std::pair(fs::path(given).filename() != fs::path(path).filename(), given);
  });
  return paths;
}

std::string describe_weights(const std::string& digest) {
  return digest.empty() ? "no values" : "values with the digest " + digest;
}

}  // namespace

InputDigests InputSearch::read_digests(const Role& role, const std::string& path) {
  // Reading a pipe or a device could take for ever.
  if (std::error_code absent; fs::is_other(fs::status(path, absent)))
    results::bad_input("{} is neither a file nor a folder", path);
  if (role.option == "data") {
    const auto data = load_cached<DataSet>(
        path, [&] { return std::make_shared<const DataSet>(load_data_set(path)); });
    last_read_[role.option] = data;
    return {.data = data->digest};
  }
  if (std::error_code absent; !fs::exists(path, absent))
    results::bad_input("there is nothing at {}", path);
  if (role.option == "grads") {
    const GradientFiles files(path);
    return {.shapes = files.model().shapes_digest(), .model = files.model().digest()};
  }
  const auto model =
      load_cached<Model>(path, [&] { return std::make_shared<const Model>(load_model(path)); });
  last_read_[role.option] = model;
  return {.shapes = model->shapes_digest(), .model = model->digest()};
}

const InputSearch::Content& InputSearch::content_of(const Role& role, const std::string& path) {
  const auto [place, is_new] = contents_.try_emplace({role.option, path});
  try {
    if (is_new) place->second.digests = read_digests(role, path);
  } catch (const std::invalid_argument& error) {
    place->second.error = error.what();
  }
  return place->second;
}

std::string InputSearch::mismatch(const Role& role, const RecordedCase& wanted,
                                  const std::string& path) {
  const auto& [found, error] = content_of(role, path);
  const InputDigests& recorded = wanted.inputs;
  if (!error.empty()) return error;
  if (role.option == "data") {
    if (recorded.data.empty() || found.data == recorded.data) return "";
    return fmt::format("{} has other content, with the digest {} and not {:.40}", path, found.data,
                       recorded.data);
  }
  if (!recorded.shapes.empty() && found.shapes != recorded.shapes)
    return path + " has other content, since its tensors have other sizes";
  if (wanted.lacks_model_digest || found.model == recorded.model) return "";
  return fmt::format("{} has other content: it has {}, but had {:.80}", path,
                     describe_weights(found.model), describe_weights(recorded.model));
}

std::string InputSearch::locate(const Role& role, RecordedCase& wanted, Record& record) {
  const auto argument = wanted.arguments.find(role.option);
  if (argument == wanted.arguments.end()) return "";
  const std::string recorded = text_of(argument->second);
  if (is_generated(role.option, recorded)) return "";

  // All of the user's paths are tried, so that one with the wrong content is always noticed.
  std::string found;
  for (const std::string& path : namesakes_first(options_.*role.given, recorded)) {
    if (const std::string fault = mismatch(role, wanted, path); !fault.empty()) {
      rejections_.emplace(path, fault);
      continue;
    }
    used_.insert(path);
    if (found.empty()) found = path;
  }
  std::string cause;
  for (const std::string& path : recorded_places(recorded, record)) {
    if (!found.empty()) break;
    const std::string fault = mismatch(role, wanted, path);
    if (fault.empty()) found = path;
    // A place that exists says more than one that does not.
    if (std::error_code absent; cause.empty() || fs::exists(path, absent)) cause = fault;
  }
  if (found.empty()) {
    return fmt::format("{} {:.300} is needed; say with {} where it now lies ({:.600})", role.noun,
                       recorded, role.flag, cause);
  }
  argument->second = found;
  if (role.option != "data" && wanted.lacks_model_digest) {
    record.add_note(fmt::format(
        "The file has no digest of the values in {}, so only their shapes were checked.", found));
  }
  return "";
}

std::vector<std::string> InputSearch::unused_paths(Record& record) const {
  std::vector<std::string> faults;
  std::set<std::string> seen;
  for (const auto& [flag, paths] :
       {std::pair{"--data", &options_.data}, {"--model", &options_.models}}) {
    for (const std::string& path : *paths) {
      if (used_.contains(path) || !seen.insert(path).second) continue;
      if (const auto rejection = rejections_.find(path); rejection != rejections_.end()) {
        faults.push_back(fmt::format("{}: {}", flag, rejection->second));
      } else {
        record.add_note(fmt::format("No case needs {} {}.", flag, path));
      }
    }
  }
  return faults;
}

void InputSearch::locate_inputs(Record& record) {
  if (!record.is_report) return;
  static const std::array<Role, 3> roles{
      Role{"data", "the data set", "--data", &ReproduceOptions::data},
      Role{"model", "the model", "--model", &ReproduceOptions::models},
      Role{"grads", "the folder of gradients", "--model", &ReproduceOptions::models}};
  // Gradients are data too, so `--data` may name them where it can mean nothing else.
  const auto any_has = [&](const std::string& option) {
    return std::ranges::any_of(record.cases, [&](const RecordedCase& one) {
      return one.arguments.contains(option) &&
             !is_generated(option, text_of(one.arguments.at(option)));
    });
  };
  if (any_has("grads") && !any_has("data"))
    options_.models.insert(options_.models.end(), options_.data.begin(), options_.data.end());

  std::set<std::string> missing;
  for (RecordedCase& wanted : record.cases) {
    for (const Role& role : roles) missing.insert(locate(role, wanted, record));
  }
  missing.erase("");
  std::vector<std::string> faults = unused_paths(record);
  faults.insert(faults.end(), missing.begin(), missing.end());
  if (faults.empty()) return;
  constexpr std::size_t most_named = 20;
  if (const std::size_t all = faults.size(); all > most_named) {
    faults.resize(most_named);
    faults.push_back(fmt::format("{} more are missing", all - most_named));
  }
  results::bad_input("{}: {}", record.path, fmt::join(faults, ". Also, "));
}

}  // namespace fusedstep::suite
