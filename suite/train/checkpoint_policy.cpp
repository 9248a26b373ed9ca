#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>

namespace fusedstep::suite {
namespace {

/// Says how many tensors are in fp32. Unless those are the last ones, it also identifies them.
std::string describe_fp32_tensors(const TrainRecipe& recipe) {
  std::vector<std::uint32_t> wide;
  for (std::uint32_t i = 0; i < recipe.types.size(); ++i) {
    if (recipe.types[i] == DataType::f32) wide.push_back(i);
  }
  if (wide.empty() || wide[0] + wide.size() == recipe.types.size())
    return fmt::format("{} tensors", wide.size());
  return fmt::format("{} tensors from {:.200}, digest {:x}", wide.size(),
                     recipe.model->tensors[wide[0]].name,
                     detail::array_checksum(std::as_bytes(std::span(wide)), 0));
}

std::string describe_initial_weights(const Model& model) {
  const std::string digest = model.digest();
  return digest.empty() ? "seeded" : digest;
}

/// Returns the settings of a training that its optimizer does not know.
checkpoint::Run run_of(const TrainRecipe& recipe) {
  checkpoint::Run run;
  // The optimizer has the model's names and shapes, except that it numbers a tensor that has no
  // name. A checkpoint stores that tensor without one.
  const std::vector<ModelTensor>& tensors = recipe.model->tensors;
  const auto unnamed =
      std::ranges::find_if(tensors, [](const ModelTensor& tensor) { return tensor.name.empty(); });
  if (unnamed != tensors.end()) {
    run.tensors = recipe.model->parameters();
    run.tensors[unnamed - tensors.begin()].name.clear();
  }
  run.settings = {
      {"data", recipe.data ? "digest " + recipe.data->digest : "the synthetic objective"},
      {recipe.data ? "widths" : "model", recipe.data ? fmt::to_string(fmt::join(recipe.widths, "-"))
                                                     : "shapes " + recipe.model->shapes_digest()},
      {"batch", fmt::to_string(recipe.batches.size)},
      {"lr", fmt::to_string(recipe.schedule.lr)},
      {"warmup_steps", fmt::to_string(recipe.schedule.warmup_steps)},
      {"schedule", recipe.schedule.cosine_end > 0
                       ? fmt::format("cosine over {} steps", recipe.schedule.cosine_end)
                       : "constant"},
      {"dtype", std::string(to_string(recipe.update.type))},
      {"state", std::string(to_string(recipe.update.options.state.value_or(DataType::f32)))},
      {"fp32_layers", describe_fp32_tensors(recipe)}};
  return run;
}

/// Parses the history that is stored with a checkpoint. Returns null if there is none.
boost::json::value history_of(const checkpoint::Found& found) {
  if (found.history.empty()) return nullptr;
  return results::parse_json(found.history, "the history of " + found.path,
                             results::Syntax::strict);
}

/// Refuses a checkpoint that started from other weights. Their digest is a note and not a setting,
/// because released checkpoints lack it.
void require_same_initial_weights(const checkpoint::Found& found, const Model& model) {
  const auto saved = found.notes.find("model_digest");
  if (saved == found.notes.end() || saved->second == describe_initial_weights(model)) return;
  throw SharedFailure(ExitCode::bad_input,
                      fmt::format("{}: it was saved with other settings: the model's first weights "
                                  "were {}, and are now {}",
                                  found.path, saved->second, describe_initial_weights(model)));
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
  if (!options_.every_steps && !options_.every_epochs) options_.every_epochs = 1;
  checkpoint::silence_hdf5();
  call_folder("opening the checkpoints",
              [&] { folder_.emplace(options_.folder, ranks.transport(), options_.files); });
  if (!options_.resume && !folder_->empty()) {
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format(
            "{} already holds checkpoints, which may be another run's; give --resume to go on from "
            "them, or another folder",
            options_.folder));
  }
}

SavedSettings CheckpointPolicy::peek() {
  std::optional<checkpoint::Found> found;
  call_folder("reading a checkpoint", [&] { found = folder_->peek(); });
  if (!found) return {};
  const auto text = [](const checkpoint::Settings& texts, const char* key) {
    return texts.contains(key) ? std::optional(texts.at(key)) : std::nullopt;
  };
  const auto count = [&](const checkpoint::Settings& texts,
                         const char* key) -> std::optional<std::int64_t> {
    if (!texts.contains(key)) return std::nullopt;
    return static_cast<std::int64_t>(
        parse_count(texts.at(key), found->path + ": " + key, 1, INT64_MAX));
  };
  SavedSettings saved;
  ranks_.run_or_fail_all([&] {
    if (const boost::json::value history = history_of(*found); !history.is_null())
      warnings_ = results::Node(history, "the history of " + found->path).at("warnings").object();
    saved = {.workers = count(found->settings, "workers"),
             .schedule_steps = count(found->notes, "schedule_steps"),
             .final_step = count(found->notes, "final_step"),
             .has_default_length = found->notes.contains("default_length"),
             .lr = text(found->settings, "lr"),
             .batch = text(found->settings, "batch"),
             .found_lr = found->notes.contains("auto_lr"),
             .found_batch = found->notes.contains("auto_batch")};
  });
  return saved;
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
  require_same_initial_weights(*found, *trainer.recipe().model);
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
  return step != last_step_ && step > 0 &&
         (step == trainer.recipe().steps || ends(step, options_.every_steps) ||
          (step % steps_per_epoch == 0 && ends(step / steps_per_epoch, options_.every_epochs)));
}

void CheckpointPolicy::save(Trainer& trainer, boost::json::object history) {
  if (trainer.steps_done() == last_step_) return;
  history["warnings"] = results::redacted(warnings_);
  save_as(trainer, trainer.steps_done(), ranks_.is_root() ? results::format_json(history) : "");
}

void CheckpointPolicy::save_as(Trainer& trainer, std::int64_t label,
                               const std::string& history_text) {
  const TrainRecipe& recipe = trainer.recipe();
  const std::int64_t step = trainer.steps_done();

  checkpoint::Settings notes{
      {"final_step", fmt::to_string(recipe.final_step())},
      {"epoch", fmt::to_string(recipe.batches.epoch_of(step))},
      {"samples_in_epoch",
       fmt::to_string(step % recipe.batches.steps_per_epoch() * recipe.batches.size)}};
  if (recipe.schedule_steps) notes["schedule_steps"] = fmt::to_string(*recipe.schedule_steps);
  if (recipe.found_lr) notes["auto_lr"] = "true";
  if (recipe.found_batch) notes["auto_batch"] = "true";
  if (recipe.has_default_length) notes["default_length"] = "true";
  if (!recipe.data) notes["model_digest"] = describe_initial_weights(*recipe.model);
  const results::ScratchPath unfinished_files(folder_->scratch_folder());
  call_folder("writing a checkpoint", [&] {
    last_path_ = folder_->save(label, trainer.optimizer(), run_of(recipe), notes, history_text);
  });
  last_step_ = label;
}

}  // namespace fusedstep::suite
