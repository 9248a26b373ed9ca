#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/cases/saved_arguments.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/models/presets.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/train/layers.hpp>
#include <fusedstep/suite/train/stored_recipe.hpp>

namespace fusedstep::suite {
namespace {

const Option* train_option(const std::string& name) {
  const OptionTable& table = find_kind("train").options;
  const auto found = std::ranges::find(table, name, &Option::name);
  return found != table.end() ? &*found : nullptr;
}

std::string text_at(const checkpoint::Settings& texts, const char* key) {
  return texts.contains(key) ? texts.at(key) : "";
}

/// Returns the value of `--fp32-layers` for a setting such as "2 tensors", which stands for the
/// last tensors. For any other layers the setting has only a digest, and this returns a guess.
std::string fp32_layers_in(const checkpoint::Found& found) {
  const std::string setting = text_at(found.settings, "fp32_layers");
  const std::string widths = text_at(found.settings, "widths");
  if (!setting.ends_with(" tensors")) return "first";
  const std::uint64_t tensors =
      parse_count(setting.substr(0, setting.find(' ')), found.path, 0, INT64_MAX);
  if (tensors == 0) return "none";
  if (widths.empty()) return "last";
  const std::size_t layers = parse_widths(widths).size() - 1;
  if (tensors / 2 >= layers) return "all";
  std::vector<std::size_t> kept;
  for (std::size_t layer = layers - tensors / 2; layer < layers; ++layer) kept.push_back(layer);
  return fmt::to_string(fmt::join(kept, ","));
}

/// Rewrites those settings as options that the optimizer spells in another way.
void respell_settings(const checkpoint::Found& found, checkpoint::Settings& texts) {
  texts.erase("data");
  texts.erase("model");
  texts["dynamic_scale"] = text_at(texts, "dynamic_scale") == "none" ? "false" : "true";
  texts["fp32_layers"] = fp32_layers_in(found);
  if (text_at(texts, "rounding").starts_with("stochastic")) texts["rounding"] = "stochastic";
  if (texts.contains("columns") && texts.at("columns") != "none") {
    texts["by_column"] = "true";
    texts.erase("block");
  }
  if (text_at(texts, "clip_norm") == "none") texts.erase("clip_norm");
  // A long list of groups is stored only as a checksum.
  if (text_at(texts, "groups").find_first_not_of("0123456789,") != std::string::npos)
    texts.erase("groups");
  if (text_at(texts, "schedule").starts_with("cosine")) texts["schedule"] = "cosine";
}

/// Returns COUNTxSIZE for the weights in a checkpoint's file, if they are of one size.
std::string grid_of_weights(const checkpoint::Found& found) {
  try {
    const checkpoint::FileReader reader(found.path);
    const checkpoint::ArrayIndex& arrays = reader.header().arrays;
    std::int64_t count = 0;
    std::int64_t size = 0;
    for (std::size_t row = 0; row < arrays.size(); ++row) {
      if (!arrays.path(row).starts_with("weights/")) continue;
      const checkpoint::ArraySpec spec = arrays.spec(row);
      if (!arrays.path(row).starts_with("weights/t") || spec.shape.size() != 1) return "";
      size = static_cast<std::int64_t>(spec.shape[0]);
      ++count;
    }
    return fmt::format("{}x{}", count, size);
  } catch (const std::invalid_argument&) {
    return "";  // The file may be on another node's disk.
  }
}

}  // namespace

OptionValue read_saved_value(const checkpoint::Found& found, const std::string& name,
                             const std::string& text) {
  const Option* const option = train_option(name);
  if (option == nullptr) {
    results::bad_input("{}: its recipe has the option '{:.80}', which this version does not know",
                       found.path, name);
  }
  const OptionType type = option->field.type;
  const bool is_path = type == OptionType::input_folder || type == OptionType::model;
  const boost::json::value value(is_path ? with_home(text) : text);
  return read_value(type, results::Node(value, found.path + ": " + name));
}

Arguments arguments_in_recipe(const checkpoint::Found& found) {
  Arguments arguments;
  for (const auto& [name, text] : stored_options(found.notes)) {
    if (!is_launch_option(name)) arguments[name] = read_saved_value(found, name, text);
  }
  return arguments;
}

Arguments arguments_in_settings(const checkpoint::Found& found) {
  if (!found.settings.contains("fp32_layers"))
    results::bad_input("{} was not written by fusedstep train, but by another program", found.path);
  checkpoint::Settings texts = found.settings;
  respell_settings(found, texts);
  const checkpoint::Settings& notes = found.notes;
  for (const char* search : {"auto_lr", "auto_batch"}) {
    if (notes.contains(search)) texts[search] = "true";
  }
  // A default length stays unset, so that the case keeps its id.
  if (!notes.contains("default_length")) {
    if (notes.contains("final_step")) texts["steps"] = notes.at("final_step");
    if (notes.contains("schedule_steps")) texts["schedule_steps"] = notes.at("schedule_steps");
  }
  Arguments arguments;
  for (const auto& [name, text] : texts) {
    if (train_option(name) != nullptr && !is_launch_option(name))
      arguments[name] = read_saved_value(found, name, text);
  }
  return arguments;
}

std::vector<Arguments> possible_inputs(const checkpoint::Found& found) {
  if (!found.settings.contains("model")) return {{{"data", "synthetic"}}, {}};
  for (const Preset& preset : presets()) {
    if (found.settings.at("model") == "shapes " + Model{preset.tensors()}.shapes_digest())
      return {{{"model", std::string(preset.name)}}};
  }
  const std::string grid = grid_of_weights(found);
  if (grid.empty()) return {};
  return {{{"model", grid}}};
}

}  // namespace fusedstep::suite
