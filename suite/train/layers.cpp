#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/models/synthetic.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/layers.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

std::size_t layer_called(const std::vector<std::string>& layers, std::string_view word) {
  const std::string name = normalized_name(word);
  if (name == "first") return 0;
  if (name == "last") return layers.size() - 1;
  const auto named = std::ranges::find(layers, name, normalized_name);
  const bool is_number = !name.empty() && name.find_first_not_of("0123456789") == std::string::npos;
  if (is_number) return parse_count(word, "fp32_layers", 0, layers.size() - 1);
  if (named != layers.end()) return named - layers.begin();
  bad_input(
      "fp32_layers: there is no layer '{}'; give first, last, all, none, numbers from 0 to "
      "{}, or names such as {}",
      word, layers.size() - 1, layers.back());
}

}  // namespace

std::vector<std::int64_t> parse_widths(const std::string& text) {
  constexpr std::size_t max_layers = 1000;
  std::vector<std::int64_t> widths;
  for (const std::string_view word : split(text, "-,xX"))
    widths.push_back(static_cast<std::int64_t>(parse_count(word, "widths", 1, 1 << 20)));
  const bool lists_several =
      text.find(',') != std::string::npos && text.find_first_of("-xX") != std::string::npos;
  if (lists_several) bad_input("widths is '{}'; for several networks, give it once for each", text);
  if (widths.size() < 2 || widths.size() > max_layers + 1) {
    bad_input(
        "widths is '{}'; give the inputs, up to {} hidden widths and the outputs, such as "
        "784-512-10",
        text, max_layers - 1);
  }
  return widths;
}

Model perceptron_model(const std::vector<std::int64_t>& widths, std::uint64_t seed) {
  Model model;
  for (std::size_t layer = 1; layer < widths.size(); ++layer) {
    model.tensors.push_back(
        {fmt::format("fc{}.weight", layer), {widths[layer], widths[layer - 1]}});
    model.tensors.push_back({fmt::format("fc{}.bias", layer), {widths[layer]}});
  }
  model.read_weights = [widths, seed](std::size_t tensor, std::int64_t offset,
                                      std::span<float> out) {
    fill_random({seed, Purpose::layers, static_cast<std::int64_t>(tensor)}, offset, out);
    const auto bound = static_cast<float>(1 / std::sqrt(static_cast<double>(widths[tensor / 2])));
    for (float& x : out) x *= bound;
  };
  return model;
}

std::vector<DataType> tensor_types(const Model& model, DataType narrow, const std::string& kept) {
  std::vector<std::string> layers;
  std::vector<std::size_t> layer_of;
  for (const ModelTensor& tensor : model.tensors) {
    const std::string layer = tensor.name.substr(0, tensor.name.rfind('.'));
    if (layers.empty() || layers.back() != layer || layer == tensor.name) layers.push_back(layer);
    layer_of.push_back(layers.size() - 1);
  }
  std::vector<DataType> by_layer(layers.size(),
                                 normalized_name(kept) == "all" ? DataType::f32 : narrow);
  if (normalized_name(kept) != "all" && normalized_name(kept) != "none") {
    for (const std::string_view word : split(kept, ","))
      by_layer[layer_called(layers, word)] = DataType::f32;
  }
  std::vector<DataType> types(layer_of.size());
  std::ranges::transform(layer_of, types.begin(), [&](std::size_t i) { return by_layer[i]; });
  return types;
}

}  // namespace fusedstep::suite
