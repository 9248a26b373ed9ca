#include <algorithm>
#include <map>
#include <numeric>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>
#include <fusedstep/suite/checkpoint/state_layout.hpp>

namespace fusedstep::checkpoint {
namespace {

using detail::concat;
using detail::refuse;

/// An HDF5 dataset takes about as long to create as a mebibyte takes to write. Parameters are
/// packed only if they are smaller than that and also many, since a dataset for each is easier to
/// use.
bool needs_packing(const std::vector<ParameterInfo>& parameters) {
  constexpr std::int64_t most_unpacked = 2000;
  constexpr std::int64_t large_size = 1 << 18;
  std::int64_t values = 0;
  for (const ParameterInfo& parameter : parameters) values += parameter.size;
  return std::ssize(parameters) > most_unpacked && values / std::ssize(parameters) < large_size;
}

/// Returns a parameter's name as one component of an HDF5 path.
std::string escaped(std::string_view name) {
  if (name.empty()) return "%";
  if (name == ".") return "%2E";
  const auto is_special = [](char c) { return c == '%' || c == '/' || c == '\0'; };
  if (std::ranges::none_of(name, is_special)) return std::string(name);
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string safe;
  for (const char c : name)
    safe += is_special(c) ? std::string{'%', digits[c / 16], digits[c % 16]} : std::string(1, c);
  return safe;
}

/// A parameter as a checkpoint knows it.
struct StoredParameter {
  std::string name;  ///< The name, escaped.
  std::span<const std::int64_t> shape;
  std::int64_t size;
  std::size_t order = 0;  ///< Its position among the sorted names.
};

/// Returns the state's parameters, under the names and shapes of `Run::tensors` if there are any.
std::vector<StoredParameter> parameters_to_store(const StateDict& state, const Run& run) {
  const std::vector<ParameterInfo>& given = run.tensors.empty() ? state.parameters : run.tensors;
  if (given.size() != state.parameters.size())
    refuse("there are ", given.size(), " names for ", state.parameters.size(), " tensors");
  std::vector<StoredParameter> stored;
  stored.reserve(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    const ParameterInfo& parameter = state.parameters[i];
    if (!parameter.is_whole()) {
      refuse("a checkpoint holds only whole parameters, but the optimizer has ",
             detail::describe_slice(parameter));
    }
    const std::vector<std::int64_t>& shape = given[i].shape;
    if (!run.tensors.empty() && !shape.empty() &&
        (std::ranges::min(shape) < 0 || given[i].whole_size() != parameter.size))
      refuse("the shape of ", given[i].name, " does not hold its ", parameter.size, " values");
    stored.push_back({.name = escaped(given[i].name), .shape = shape, .size = parameter.size});
  }

  std::vector<std::size_t> sorted(stored.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  std::ranges::stable_sort(sorted, {},
                           [&](std::size_t i) { return std::string_view(stored[i].name); });
  for (std::size_t order = 0; order < sorted.size(); ++order) {
    stored[sorted[order]].order = order;
    if (order > 0 && stored[sorted[order]].name == stored[sorted[order - 1]].name)
      refuse("two tensors are called '", given[sorted[order]].name, '\'');
  }
  return stored;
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

/// An entry of the state, with the two halves of its path.
struct ListedEntry {
  const StateEntry* entry;
  std::size_t group;                 ///< Identifies the path's prefix.
  const StoredParameter* parameter;  ///< Null if the entry belongs to none.

  std::string_view name() const {
    return parameter != nullptr ? parameter->name : std::string_view();
  }
};

/// Sorts a list stably by a key that is below `keys`, in linear time.
template <class Key>
void counting_sort(std::vector<ListedEntry>& list, std::size_t keys, const Key& key_of) {
  std::vector<std::size_t> next(keys + 1);
  for (const ListedEntry& listed : list) ++next[key_of(listed) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<ListedEntry> sorted(list.size());
  for (const ListedEntry& listed : list) sorted[next[key_of(listed)]++] = listed;
  list = std::move(sorted);
}

/// Returns all entries but the scalars, sorted by their paths and offsets. A path is a prefix, such
/// as "weights/", and then the name of any parameter. `prefixes` gets each group's.
std::vector<ListedEntry> sorted_entries(const StateDict& state,
                                        const std::vector<StoredParameter>& parameters,
                                        std::vector<std::string>& prefixes) {
  std::vector<ListedEntry> list;
  list.reserve(state.entries.size());
  std::map<std::string, std::size_t> groups;  // By prefix.
  std::string prefix;
  for (const StateEntry& entry : state.entries) {
    if (entry.is_scalar) continue;
    require_storable_array(entry, parameters.size());
    prefix = entry.name;
    if (entry.distribution == Distribution::per_worker)
      prefix.append("/").append(std::to_string(entry.worker));
    if (entry.parameter) prefix += '/';
    list.push_back({.entry = &entry,
                    .group = groups.try_emplace(prefix, groups.size()).first->second,
                    .parameter = entry.parameter ? &parameters[*entry.parameter] : nullptr});
  }

  // Comparing whole paths would take longer than reading a small array. There are few prefixes, and
  // the names have been sorted once, so the entries are sorted by the positions of those two.
  prefixes.resize(groups.size());
  std::vector<std::size_t> group_order(groups.size());
  std::size_t position = 0;
  for (const auto& [text, group] : groups) {
    prefixes[group] = text;
    group_order[group] = position++;
  }
  counting_sort(list, parameters.size() + 1, [](const ListedEntry& listed) {
    return listed.parameter != nullptr ? listed.parameter->order + 1 : 0;
  });
  counting_sort(list, groups.size(),
                [&](const ListedEntry& listed) { return group_order[listed.group]; });

  // That leaves two rare cases: parts of an array that were listed out of order, and paths that
  // interleave because one prefix starts with another, as "a/b/" does with "a/".
  const auto comes_before = [&](const ListedEntry& a, const ListedEntry& b) {
    const int order = a.group == b.group
                          ? a.name().compare(b.name())
                          : std::string(prefixes[a.group])
                                .append(a.name())
                                .compare(std::string(prefixes[b.group]).append(b.name()));
    return order != 0 ? order < 0 : a.entry->offset < b.entry->offset;
  };
  if (!std::ranges::is_sorted(list, comes_before)) std::ranges::sort(list, comes_before);
  return list;
}

/// Returns an array's spec, whose shape is kept in `shape`.
ArraySpec array_spec(const StateEntry& entry, const StoredParameter* parameter,
                     std::vector<std::int64_t>& shape) {
  if (!is_replicated(entry)) return {.type = entry.type};
  const bool has_parameters_shape = parameter != nullptr &&
                                    parameter->size * width_of(entry.type) == entry.bytes &&
                                    entry.type != StateType::u8 && !parameter->shape.empty() &&
                                    parameter->shape.size() <= ArraySpec::most_axes;
  if (has_parameters_shape) {
    shape.assign(parameter->shape.begin(), parameter->shape.end());
  } else {
    shape.assign(1, entry.bytes / width_of(entry.type));
  }
  const bool column_major = entry.order == Order::column_major;
  if (column_major) std::ranges::reverse(shape);
  return {.type = entry.type, .shape = shape, .column_major = column_major};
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
  const std::vector<StoredParameter> parameters = parameters_to_store(state, run);
  std::vector<std::string> prefixes;
  const std::vector<ListedEntry> sorted = sorted_entries(state, parameters, prefixes);
  parts_.reserve(sorted.size());
  arrays_.reserve(sorted.size());
  std::string path;
  std::vector<std::int64_t> shape;
  for (const ListedEntry& item : sorted) {
    const StateEntry& entry = *item.entry;
    path.assign(prefixes[item.group]).append(item.name());
    if (parts_.empty() || path != arrays_.path(parts_.back().array)) {
      arrays_.push_back(path, array_spec(entry, item.parameter, shape));
    } else if (const StateEntry& last = state.entries[parts_.back().entry];
               is_replicated(entry) || is_replicated(last) || entry.type != last.type) {
      refuse("the state lists ", path, " twice");
    }
    parts_.push_back({.entry = static_cast<std::size_t>(&entry - state.entries.data()),
                      .array = arrays_.size() - 1});
  }
}

bool StateLayout::is_packed(FileLayout asked) const {
  if (asked == FileLayout::automatic) return needs_packing(state_.parameters);
  return asked == FileLayout::packed;
}

std::vector<Segment> StateLayout::segments() const {
  const bool is_host = state_.executor.on_host();
  std::vector<Segment> all;
  all.reserve(parts_.size());
  for (const Part& part : parts_) {
    const StateEntry& entry = state_.entries[part.entry];
    if (!entry.is_present || (!is_replicated(entry) && entry.bytes == 0)) continue;
    all.push_back({.array = part.array,
                   .extent = extent_of(entry),
                   .data = entry.data,
                   .on_host = entry.on_host || is_host,
                   .is_replicated = is_replicated(entry)});
  }
  return all;
}

void StateLayout::require_compatible(const Header& header,
                                     std::span<const std::size_t> rows) const {
  require_same_settings(header.settings, settings_);
  const ArrayIndex& saved = header.arrays;
  std::vector<bool> is_used(saved.size());
  for (const Part& part : parts_) {
    const std::size_t row = rows[part.array];
    const ArraySpec spec = arrays_.spec(part.array);
    if (row != ArrayIndex::absent) is_used[row] = true;
    if (spec.shape.empty()) continue;  // The array is not replicated.
    if (row == ArrayIndex::absent) {
      if (!state_.entries[part.entry].is_optional) refuse("it has no ", arrays_.path(part.array));
    } else if (saved.spec(row) != spec) {
      refuse("its ", saved.path(row), " is ", describe(saved.spec(row)), ", but this run's is ",
             describe(spec));
    }
  }
  // A run may do without other arrays, such as the state of a group that it has frozen.
  for (std::size_t row = 0; row < saved.size(); ++row) {
    if (!is_used[row] && saved.path(row).starts_with("weights/"))
      refuse("it has ", saved.path(row), ", which this run lacks");
  }
}

}  // namespace fusedstep::checkpoint
