#include <filesystem>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/cases/saved_training.hpp>
#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>
#include <fusedstep/suite/reproduce/checkpoint_record.hpp>
#include <fusedstep/suite/reproduce/state_comparison.hpp>
#include <fusedstep/suite/train/monitor.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// A checkpoint whose checksums hold.
struct StoredCheckpoint {
  checkpoint::Found found = {};
  std::vector<std::string> files = {};
  /// Whether the files are all of its parts. One rank's part lacks the other ranks' residuals.
  bool is_whole = true;
};

/// Reads all of a file, and returns its header. A damaged history does not matter here.
checkpoint::Header intact_header(const std::string& path) {
  checkpoint::require_hdf5();
  if (std::error_code absent; !std::filesystem::is_regular_file(path, absent))
    bad_input("there is no file {}", path);
  return checkpoint::with_path(path, [&] {
    checkpoint::FileReader reader(path);
    const checkpoint::ArrayIndex& arrays = reader.header().arrays;
    for (std::size_t row = 0; row < arrays.size(); ++row) {
      if (!reader.checksum_holds(row))
        throw checkpoint::Damaged(checkpoint::checksum_mismatch(arrays.path(row)));
    }
    return reader.header();
  });
}

/// Opens a file, or the newest checkpoint of a folder with all of its parts.
StoredCheckpoint open_stored_checkpoint(const std::string& path, bool is_folder) {
  checkpoint::silence_hdf5();
  std::optional<checkpoint::FileName> first;
  if (is_folder) {
    const checkpoint::Listing listing(path);
    if (listing.files.empty())
      bad_input("{} holds no checkpoint; to reproduce a report, name its file", path);
    first = *listing.files.lower_bound({.step = listing.files.rbegin()->step});
  }
  const std::string file = first ? first->path_in(path) : path;
  const checkpoint::Header header = intact_header(file);
  StoredCheckpoint stored{
      .found = {
          .step = header.step, .path = file, .settings = header.settings, .notes = header.notes}};
  if (!first || first->part == checkpoint::shared_part) {
    stored.files = {file};
    stored.is_whole = header.parts <= 1;
    return stored;
  }
  for (int part = 0; part < std::max<std::int64_t>(header.parts, 1); ++part) {
    const std::string other = checkpoint::FileName{.step = first->step, .part = part}.path_in(path);
    if (std::error_code absent; !std::filesystem::exists(other, absent)) {
      bad_input("{} is missing or on another node; to compare one rank's part, name its file",
                other);
    }
    if (other != file && intact_header(other).set != header.set)
      bad_input("{} is damaged: it was not written together with {}", other, file);
    stored.files.push_back(other);
  }
  return stored;
}

/// Collective. Takes the steps up to `last`, and shows their progress.
void train_up_to(const Job& job, Trainer& trainer, std::int64_t last) {
  Monitor monitor(last, job.ranks().is_root() ? detail::ceil_div(last, 20) : 0);
  while (trainer.steps_done() < last) monitor.add(trainer.step_with_totals().second);
}

/// Collective. Trains to the checkpoint's step, and says in `result` how the state differs.
void train_and_compare(const Job& job, const TrainRecipe& recipe, const StoredCheckpoint& stored,
                       results::CaseResult& result) {
  const Ranks& ranks = job.ranks();
  const checkpoint::Run run = run_of(recipe);
  Trainer trainer(job, recipe);
  {
    const StateDict start = trainer.optimizer().state();
    ranks.run_or_fail_all([&] {
      checkpoint::with_path(stored.found.path, [&] {
        checkpoint::require_same_settings(stored.found.settings,
                                          checkpoint::merge_settings(start.settings, run.settings));
      });
    });
  }
  train_up_to(job, trainer, stored.found.step);
  if (job.options().faulty_rank == ranks.rank())
    plant_fault(job.executor(), trainer.digest_tensors());

  std::string mine;
  {
    const StateDict state = trainer.optimizer().state();
    ranks.run_or_fail_all(
        [&] { mine = state_difference(state, run, stored.files, stored.is_whole); });
  }
  const auto first = detail::first_text(*ranks.transport(), mine);
  result.details[difference_detail] = first ? first->where() + first->text : "";
  // The digest is then that of a training that ends at this step.
  if (recipe.strategy.asynchronous) trainer.finish();
  result.digest = digest_of(job.executor(), trainer.digest_tensors());
}

Case define_checkpoint_case(const StoredCheckpoint& stored, const Arguments& given,
                            const JobFacts& job) {
  ValidatedTraining valid = validate_saved_training(stored.found, given, job);
  const std::int64_t step = stored.found.step;
  if (step < 1 || step > valid.recipe.steps) {
    bad_input("{} is of step {}, but its training ends at {}", stored.found.path, step,
              valid.recipe.steps);
  }
  // The id and the params are those of the same training if it is told to stop at this step.
  TrainingOptions& options = valid.options;
  options.steps = step;
  options.epochs.reset();
  options.schedule_steps = valid.recipe.schedule_steps;
  if (options.schedule_steps == step) options.schedule_steps.reset();
  valid.resolved["steps"] = step;

  Case definition = std::move(valid.definition);
  const OptionTable table = option_table(options);
  definition.id = id_of(find_kind("train"), table, job).text();
  definition.params = report_params(table, valid.resolved, definition, job);
  definition.inputs.insert(definition.inputs.end(), stored.files.begin(), stored.files.end());
  definition.bytes_needed = [recipe = valid.recipe](const Job& running) {
    return Trainer::bytes_needed(running.ranks(), recipe);
  };
  definition.perform = [recipe = valid.recipe, stored](const Job& running, const RunOptions&,
                                                       results::CaseResult& result) {
    train_and_compare(running, recipe, stored, result);
    return std::string();
  };
  return definition;
}

}  // namespace

void add_checkpoint(const ReproduceOptions& options, Record& record) {
  std::error_code absent;
  const bool is_folder = std::filesystem::is_directory(record.path, absent);
  const StoredCheckpoint stored = open_stored_checkpoint(record.path, is_folder);
  const checkpoint::Found& found = stored.found;
  if (!found.settings.contains("data") || !found.settings.contains("schedule")) {
    bad_input(
        "{} was not written by fusedstep train, so it does not say how its gradients were computed",
        found.path);
  }
  Arguments given;
  for (const auto& [name, paths] : {std::pair{"data", &options.data}, {"model", &options.models}}) {
    if (paths->size() > 1) bad_input("--{}: a checkpoint has only one, so give it once", name);
    if (!paths->empty()) given[name] = paths->front();
  }
  const auto define = [stored, given](const Arguments&, const JobFacts& job) {
    return define_checkpoint_case(stored, given, job);
  };
  record.cases.push_back({.id = fmt::format("checkpoint/step={}", found.step),
                          .define = define,
                          .kind = "checkpoint of train",
                          .seed = saved_seed(found)});
  record.is_report = false;
  if (is_folder) record.checkpoint_folder = record.path;
  if (const auto commit = found.notes.find("commit");
      commit != found.notes.end() && commit->second != "unknown")
    record.contexts.push_back({{"commit", commit->second}});
  record.add_note(fmt::format(
      "All arrays and counters of {} were compared. It records no machine{}.", found.path,
      record.contexts.empty() ? " and no build" : ", and of the build only the commit"));
  if (!stored.is_whole)
    record.add_note("It is one rank's part, so the other ranks' residuals were not compared.");
}

}  // namespace fusedstep::suite
