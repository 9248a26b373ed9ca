#include <charconv>
#include <filesystem>
#include <numeric>
#include <optional>
#include <set>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/models/model.hpp>
#include <fusedstep/suite/models/model_files.hpp>
#include <fusedstep/suite/models/presets.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

const Preset* find_preset(const std::string& text) {
  const auto found = std::ranges::find(presets(), normalized_name(text), &Preset::name);
  return found == presets().end() ? nullptr : &*found;
}

/// Parses a number such as 16384 or 16K. Too many digits give the largest number.
std::optional<std::int64_t> parse_extent(std::string_view text) {
  if (text.empty() || text.find_first_not_of("0123456789") != std::string::npos)
    return results::try_parse_size(text);
  std::int64_t number = INT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

std::optional<std::pair<std::int64_t, std::int64_t>> parse_count_by_size(std::string_view text) {
  const std::size_t x = text.find_first_of("xX");
  if (x == std::string::npos) return std::nullopt;
  const auto count = parse_extent(trimmed(text.substr(0, x)));
  const auto size = parse_extent(trimmed(text.substr(x + 1)));
  if (!count || !size) return std::nullopt;
  return std::pair(*count, *size);
}

void require_within_limits(const std::string& text, std::int64_t tensors, double values) {
  if (tensors > Model::max_tensors) {
    bad_input("model {} has more than the limit of {} tensors", text, Model::max_tensors);
  }
  if (values > Model::max_values) bad_input("model {} is too large for any memory", text);
  if (values == 0) bad_input("model {} has no floating-point values", text);
}

Model read_named_model(const std::string& path) {
  const std::string name = normalized_name(path);
  std::error_code ignored;
  if (!name.ends_with(".json") && !name.ends_with(".safetensors") &&
      !std::filesystem::exists(path, ignored)) {
    bad_input(
        "unknown model '{}'; give one of {}, COUNTxSIZE, a .safetensors or .json file, or a "
        "model's folder{}",
        path, detail::names_of(presets()), detail::suggestion(name, detail::names_of(presets())));
  }
  return read_model_files(path);
}

}  // namespace

std::int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::vector<ParameterInfo> Model::parameters() const {
  std::vector<ParameterInfo> all;
  all.reserve(tensors.size());
  std::set<std::string> names;
  const auto unique = [&](std::string name, std::size_t position) {
    while (!names.insert(name).second) name += fmt::format("#{}", position);
    return name;
  };
  for (const ModelTensor& tensor : tensors) {
    all.push_back({.name = unique(tensor.name, all.size()), .shape = tensor.shape});
  }
  // At most one name is still empty.
  const auto unnamed = std::ranges::find(all, "", &ParameterInfo::name);
  if (const auto position = unnamed - all.begin(); unnamed != all.end())
    unnamed->name = unique(std::to_string(position), position);
  return all;
}

std::vector<std::int64_t> Model::sizes() const {
  std::vector<std::int64_t> sizes;
  sizes.reserve(tensors.size());
  for (const ModelTensor& tensor : tensors) sizes.push_back(size_of(tensor.shape));
  return sizes;
}

std::int64_t Model::values() const {
  const std::vector<std::int64_t> all = sizes();
  return std::reduce(all.begin(), all.end());
}

std::string Model::shapes_digest() const {
  const std::vector<std::int64_t> all = sizes();
  return digest_of({reinterpret_cast<const char*>(all.data()), all.size() * sizeof(all[0])});
}

Shape read_shape(const results::Node& node) {
  if (node.list().size() > Model::max_axes) node.fail("a shape has at most 32 dimensions");
  Shape shape;
  double product = 1;
  for (const results::Node& dimension : node.items()) {
    shape.push_back(dimension.count());
    product *= static_cast<double>(std::max<std::int64_t>(shape.back(), 1));
  }
  if (product > Model::max_values) node.fail("the shape is too large for any memory");
  return shape;
}

bool is_model_path(const std::string& text) {
  return find_preset(text) == nullptr && !parse_count_by_size(text);
}

std::string canonical_model_name(const std::string& text) {
  if (const Preset* preset = find_preset(text)) return std::string(preset->name);
  const auto grid = parse_count_by_size(text);
  return grid ? fmt::format("{}x{}", grid->first, grid->second) : text;
}

Model load_model(const std::string& text) {
  if (const Preset* preset = find_preset(text)) return {preset->tensors()};
  if (const auto grid = parse_count_by_size(text)) {
    const auto [count, size] = *grid;
    require_within_limits(text, count, static_cast<double>(count) * static_cast<double>(size));
    Model model;
    for (std::int64_t i = 0; i < count; ++i)
      model.tensors.push_back({fmt::format("t{}", i), {size}});
    return model;
  }
  Model model = read_named_model(text);
  const std::vector<std::int64_t> sizes = model.sizes();
  require_within_limits(text, std::ssize(sizes), std::accumulate(sizes.begin(), sizes.end(), 0.0));
  return model;
}

}  // namespace fusedstep::suite
