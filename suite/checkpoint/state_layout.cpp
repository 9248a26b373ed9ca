#include <algorithm>
#include <set>
#include <tuple>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>
#include <fusedstep/suite/checkpoint/state_layout.hpp>

namespace fusedstep::checkpoint {
namespace {

using detail::concat;
using detail::refuse;

/// Returns a parameter's name as one component of an HDF5 path.
std::string escaped(const std::string& name) {
  if (name == ".") return "%2E";
  std::string safe;
  for (const char c : name) {
    const bool is_special = c == '%' || c == '/' || c == '\0';
    safe += is_special ? concat('%', std::hex, std::uppercase, c / 16, c % 16) : std::string(1, c);
  }
  return safe.empty() ? "%" : safe;
}

void apply_name_and_shape(const ParameterInfo& given, ParameterInfo& parameter) {
  parameter.name = given.name;
  parameter.shape = given.shape.empty() ? std::vector{parameter.size} : given.shape;
  if (std::ranges::min(parameter.shape) < 0 || !parameter.is_whole())
    refuse("the shape of ", given.name, " does not hold its ", parameter.size, " values");
}

/// Returns the state's parameters, under the names and shapes of `Run::tensors` if there are any.
std::vector<ParameterInfo> parameters_to_store(const StateDict& state, const Run& run) {
  std::vector<ParameterInfo> parameters = state.parameters;
  if (!run.tensors.empty() && run.tensors.size() != parameters.size())
    refuse("there are ", run.tensors.size(), " names for ", parameters.size(), " tensors");
  std::set<std::string> names;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    ParameterInfo& parameter = parameters[i];
    if (!parameter.is_whole()) {
      refuse("a checkpoint holds only whole parameters, but the optimizer has ",
             detail::describe_slice(parameter));
    }
    if (!run.tensors.empty()) apply_name_and_shape(run.tensors[i], parameter);
    if (!names.insert(parameter.name).second)
      refuse("two tensors are called '", parameter.name, '\'');
  }
  return parameters;
}

bool is_replicated(const StateEntry& entry) {
  return entry.distribution == Distribution::replicated;
}

Extent extent_of(const StateEntry& entry) {
  return {.offset = entry.offset * width_of(entry.type), .bytes = entry.bytes};
}

void require_storable_array(const StateEntry& entry, std::size_t parameters) {
  if (entry.parameter && *entry.parameter >= parameters)
    refuse("the state's ", entry.name, " is of parameter ", *entry.parameter, ", which it lacks");
  if (is_replicated(entry) && entry.offset != 0)
    refuse("the state's ", entry.name, " is replicated, so it must be listed whole");
  // Checksums are sums over 32-bit words, so two ranks cannot share a word.
  if (entry.offset < 0 || extent_of(entry).offset % 4 != 0) {
    refuse("a part of the state's ", entry.name, " starts at byte ", extent_of(entry).offset,
           "; it must start at a multiple of 4");
  }
}

std::string array_path(const StateEntry& entry, const ParameterInfo* parameter) {
  std::string path = entry.name;
  if (entry.distribution == Distribution::per_worker)
    path.append("/").append(std::to_string(entry.worker));
  if (parameter != nullptr) path.append("/").append(escaped(parameter->name));
  return path;
}

ArraySpec array_spec(const StateEntry& entry, const ParameterInfo* parameter) {
  constexpr std::size_t most_hdf5_axes = 32;
  if (!is_replicated(entry)) return {.type = entry.type};
  const std::int64_t values = entry.bytes / width_of(entry.type);
  ArraySpec spec{
      .type = entry.type, .shape = {values}, .column_major = entry.order == Order::column_major};
  const bool has_parameters_shape = parameter != nullptr && parameter->size == values &&
                                    entry.type != StateType::u8 && !parameter->shape.empty() &&
                                    parameter->shape.size() <= most_hdf5_axes;
  if (has_parameters_shape) spec.shape = parameter->shape;
  if (spec.column_major) std::ranges::reverse(spec.shape);
  return spec;
}

/// Returns a text such as "10x784 of f32".
std::string describe(const ArraySpec& spec) {
  std::string shape;
  for (const std::int64_t length : spec.shape) shape += concat(shape.empty() ? "" : "x", length);
  return concat(shape, " of ", name_of(spec.type), spec.column_major ? ", column-major" : "");
}

}  // namespace

StateLayout::StateLayout(const StateDict& state, const Run& run)
    : state_(state), settings_(merge_settings(state.settings, run.settings)) {
  const std::vector<ParameterInfo> parameters = parameters_to_store(state, run);
  paths_.resize(state.entries.size());
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const StateEntry& entry = state.entries[i];
    if (entry.is_scalar) continue;
    require_storable_array(entry, parameters.size());
    const ParameterInfo* const parameter =
        entry.parameter ? &parameters[*entry.parameter] : nullptr;
    paths_[i] = array_path(entry, parameter);
    const auto [array, is_new] = arrays_.try_emplace(
        paths_[i], Array{.spec = array_spec(entry, parameter), .first_entry = &entry});
    const StateEntry& first = *array->second.first_entry;
    const bool is_further_part =
        !is_replicated(entry) && !is_replicated(first) && entry.type == first.type;
    if (!is_new && !is_further_part) refuse("the state lists ", paths_[i], " twice");
  }
}

std::vector<Segment> StateLayout::segments(bool replicated) const {
  std::vector<Segment> all;
  for (std::size_t i = 0; i < paths_.size(); ++i) {
    const StateEntry& entry = state_.entries[i];
    if (entry.is_scalar || !entry.is_present || is_replicated(entry) != replicated) continue;
    if (!replicated && entry.bytes == 0) continue;
    all.push_back({.path = paths_[i],
                   .extent = extent_of(entry),
                   .data = entry.data,
                   .on_host = entry.on_host || state_.executor.on_host()});
  }
  std::ranges::sort(all, {},
                    [](const Segment& one) { return std::tie(one.path, one.extent.offset); });
  return all;
}

void StateLayout::require_compatible(const Header& header) const {
  require_same_settings(header.settings, settings_);
  for (const auto& [path, array] : arrays_) {
    if (!is_replicated(*array.first_entry)) continue;
    const auto saved = header.datasets.find(path);
    if (saved == header.datasets.end()) {
      if (!array.first_entry->is_optional) refuse("it has no ", path);
    } else if (saved->second.spec != array.spec) {
      refuse("its ", path, " is ", describe(saved->second.spec), ", but this run's is ",
             describe(array.spec));
    }
  }
  // A run may do without other arrays, such as the state of a group that it has frozen.
  for (const auto& [path, dataset] : header.datasets) {
    if (path.starts_with("weights/") && !arrays_.contains(path))
      refuse("it has ", path, ", which this run lacks");
  }
}

}  // namespace fusedstep::checkpoint
