#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/setting_text.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {
namespace {

constexpr std::string_view option_note_prefix = "recipe.";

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

/// Returns the settings of a strategy, as a distributed optimizer stores them.
checkpoint::Settings exchange_settings(const Strategy& strategy) {
  const AllReduceOptions& options = strategy.exchange;
  checkpoint::Settings texts{
      {"codec", options.codec},
      {"workers", fmt::to_string(options.workers)},
      {"groups", detail::list_text(options.groups)},
      {"guard", detail::flag_text(options.guard)},
      {"async", detail::flag_text(strategy.asynchronous)},
      {"distribute_after_samples", fmt::to_string(strategy.distribute_after_samples)}};
  const CodecInfo& codec = find_codec(options.codec);
  if (!codec.lossy) return texts;
  const Encoding& encoding = options.encoding;
  texts.insert({{"block", fmt::to_string(encoding.block > 0 ? encoding.block : codec.block)},
                {"columns", detail::list_text(options.columns)},
                {"sign_mode", encoding.sign_mode == SignMode::means ? "means" : "deviation"},
                {"rounding", encoding.rounding == Rounding::nearest
                                 ? "nearest"
                                 : fmt::format("stochastic, seed {}", encoding.seed)},
                {"exact_below", fmt::to_string(encoding.exact_below)},
                {"exact_steps", fmt::to_string(strategy.exact_steps)},
                {"residuals", detail::flag_text(options.residuals)},
                {"residual_decay", detail::exact_text(strategy.residual_decay)}});
  return texts;
}

/// Returns the settings that the optimizer of a training stores, without building that optimizer.
/// They serve to name a flag early. `Folder::resume` still compares the optimizer's own.
checkpoint::Settings optimizer_settings(const TrainRecipe& recipe) {
  checkpoint::Settings texts = exchange_settings(recipe.strategy);
  const UpdateConfig& update = recipe.update;
  const RuleSettings rule = update.settings();
  texts["optimizer"] = update.rule;
  for (const SettingInfo& info : setting_table()) {
    if (find_rule(update.rule).defaults.*info.option)
      texts.emplace(info.name, detail::exact_text(rule.*info.setting));
  }
  for (const SwitchInfo& info : switch_table()) {
    if (find_rule(update.rule).defaults.*info.option)
      texts.emplace(info.name, detail::flag_text(rule.*info.setting));
  }

  const StepOptions& step = update.step;
  texts["clip_norm"] = step.clip_norm ? detail::exact_text(*step.clip_norm) : "none";
  texts["grad_scale"] = detail::exact_text(step.grad_scale.value_or(1));
  texts["dynamic_scale"] = detail::flag_text(step.dynamic_scale.has_value());
  texts["seed"] = fmt::to_string(step.seed);
  return texts;
}

/// Returns the options with which a resumed training runs to the end of its schedule.
checkpoint::Settings options_to_store(const TrainRecipe& recipe) {
  checkpoint::Settings options = recipe.options;
  if (recipe.final_step() > recipe.steps) {
    options.erase("epochs");
    options["steps"] = fmt::to_string(recipe.final_step());
  }
  options.erase("schedule_steps");
  if (recipe.schedule_steps && recipe.schedule_steps != recipe.final_step())
    options["schedule_steps"] = fmt::to_string(*recipe.schedule_steps);
  return options;
}

}  // namespace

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

checkpoint::Settings notes_of(const TrainRecipe& recipe, std::int64_t step) {
  checkpoint::Settings notes{
      {"commit", build::commit.empty() ? "unknown" : std::string(build::commit)},
      {"version", std::string(build::version)},
      {"final_step", fmt::to_string(recipe.final_step())},
      {"epoch", fmt::to_string(recipe.batches.epoch_of(step))},
      {"samples_in_epoch",
       fmt::to_string(step % recipe.batches.steps_per_epoch() * recipe.batches.size)}};
  if (recipe.schedule_steps) notes["schedule_steps"] = fmt::to_string(*recipe.schedule_steps);
  if (recipe.found_lr) notes["auto_lr"] = "true";
  if (recipe.found_batch) notes["auto_batch"] = "true";
  if (recipe.has_default_length) notes["default_length"] = "true";
  if (!recipe.data) notes["model_digest"] = describe_initial_weights(*recipe.model);
  if (recipe.options.empty()) return notes;
  for (const auto& [name, text] : options_to_store(recipe))
    notes[std::string(option_note_prefix) + name] = results::without_home(text);
  if (!recipe.input_path.empty()) notes["input_path"] = results::without_home(recipe.input_path);
  return notes;
}

bool is_stored_option(const std::string& note) { return note.starts_with(option_note_prefix); }

checkpoint::Settings stored_options(const checkpoint::Settings& notes) {
  checkpoint::Settings options;
  for (const auto& [name, text] : notes) {
    if (is_stored_option(name)) options[name.substr(option_note_prefix.size())] = text;
  }
  return options;
}

std::string with_home(const std::string& stored_path) {
  const char* const home = std::getenv("HOME");
  if (home == nullptr || (stored_path != "~" && !stored_path.starts_with("~/"))) return stored_path;
  const std::string_view folder = home;
  return std::string(folder.substr(0, folder.find_last_not_of('/') + 1)) + stored_path.substr(1);
}

checkpoint::Settings changed_settings(const checkpoint::Found& found, const TrainRecipe& recipe) {
  checkpoint::Settings saved = found.settings;
  // The optimizer stores all numbers of a dynamic scale, but `train` only turns it on or off.
  if (const auto scale = saved.find("dynamic_scale"); scale != saved.end())
    scale->second = detail::flag_text(scale->second != "none");
  checkpoint::Settings now = run_of(recipe).settings;
  now.merge(optimizer_settings(recipe));

  // A setting that only one side has follows from one that both have, as the block from the codec.
  checkpoint::Settings changed;
  for (const auto& [name, text] : now) {
    if (saved.contains(name) && saved.at(name) != text)
      changed[name] = fmt::format("{} was {}, and is now {}", name, saved.at(name), text);
  }
  // The first weights are a note and not a setting, because released checkpoints lack them.
  const auto weights = found.notes.find("model_digest");
  if (!recipe.data && weights != found.notes.end() &&
      weights->second != describe_initial_weights(*recipe.model)) {
    changed["model_digest"] = fmt::format("the model's first weights were {}, and are now {}",
                                          weights->second, describe_initial_weights(*recipe.model));
  }
  return changed;
}

}  // namespace fusedstep::suite
