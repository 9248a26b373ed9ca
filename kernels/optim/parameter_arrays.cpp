#include <algorithm>
#include <tuple>
#include <utility>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/parameter_arrays.hpp>
#include <fusedstep/kernels/optim/storage.hpp>

namespace fusedstep::detail {
namespace {

const char* role_name(std::size_t list) {
  constexpr std::array names{"parameter",
                             "master of parameter",
                             "copy of parameter",
                             "first state of parameter",
                             "second state of parameter",
                             "third state of parameter"};
  static_assert(names.size() == ParameterArrays::first_state + max_states);
  return names[list];
}

void require_equal_lengths(const ParamGroup& group, int states) {
  const auto require_length = [&](const std::vector<Tensor>& list, const char* name) {
    if (list.size() == group.params.size()) return;
    refuse("a list of ", name, " has ", list.size(), " tensors for ", group.params.size(),
           " parameters");
  };
  if (!group.state.empty() && std::ssize(group.state) != states) {
    refuse("a group has ", group.state.size(), " lists of state; the rule keeps ", states);
  }
  for (const std::vector<Tensor>& list : group.state) require_length(list, "state");
  if (!group.copies.empty()) require_length(group.copies, "copies");
  if (!group.masters.empty()) require_length(group.masters, "masters");
  if (!group.parameters.empty() && group.parameters.size() != group.params.size()) {
    refuse("a group has ", group.parameters.size(), " descriptors for ", group.params.size(),
           " tensors");
  }
}

/// Returns the checked descriptors of `tensors`, which are the weights of all `groups`.
ParameterList describe_tensors(const std::vector<ParamGroup>& groups,
                               const std::vector<Tensor>& tensors) {
  if (std::ranges::all_of(groups, [](const ParamGroup& group) { return group.parameters.empty(); }))
    return sizes_of(tensors);

  std::vector<ParameterInfo> given;
  given.reserve(tensors.size());
  for (const ParamGroup& group : groups) {
    for (std::size_t within = 0; within < group.params.size(); ++within) {
      const std::int64_t size = group.params[within].size();
      ParameterInfo info =
          group.parameters.empty() ? ParameterInfo{.shape = {size}} : group.parameters[within];
      if (info.shape.empty() && info.size == ParameterInfo::automatic) info.size = size;
      given.push_back(std::move(info));
    }
  }
  ParameterList parameters(std::move(given));
  parameters.validate();
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].size() == parameters[i].size) continue;
    refuse("tensor ", i, " has ", tensors[i].size(), " values, but is described as ",
           describe_slice(parameters[i]));
  }
  return parameters;
}

Tensor entry_of(const std::vector<Tensor>& list, std::size_t index) {
  return list.empty() ? Tensor() : list[index];
}

}  // namespace

ParameterArrays::ParameterArrays(const Executor& executor, const std::vector<ParamGroup>& groups,
                                 const GroupSettings& settings) {
  std::size_t count = 0;
  for (const ParamGroup& group : groups) count += group.params.size();
  for (std::vector<Tensor>& list : lists_) list.resize(count);
  traits_.reserve(count);

  Allocations allocations;
  for (std::int32_t index = 0; index < std::ssize(groups); ++index) {
    const ParamGroup& group = groups[index];
    require_equal_lengths(group, settings.variant(index).states.count);
    for (std::size_t within = 0; within < group.params.size(); ++within) {
      traits_.push_back({.group = index, .storage = 0, .frozen = group.frozen});
      add_tensor(executor, group, within, settings, allocations);
    }
  }
  require_valid_sizes(sizes_of(lists_[weights]));
  parameters_ = describe_tensors(groups, lists_[weights]);
  require_exact_slices(settings);
  allocate(executor, allocations);
  require_disjoint();

  // Masters that were allocated here start as copies of their weights.
  const std::vector<std::size_t>& unset = allocations[master][static_cast<int>(DataType::f32)];
  if (unset.empty()) return;
  std::vector<Tensor> masters(count);
  for (const std::size_t tensor : unset) masters[tensor] = lists_[master][tensor];
  convert(executor, lists_[weights], masters);
}

/// Checks and lists the arrays of tensor `within` of `group`, whose traits were added last.
void ParameterArrays::add_tensor(const Executor& executor, const ParamGroup& group,
                                 std::size_t within, const GroupSettings& settings,
                                 Allocations& allocations) {
  const std::size_t tensor = traits_.size() - 1;
  Traits& traits = traits_.back();
  const Tensor& param = group.params[within];
  std::optional<DataType> state_type = settings.state_type(traits.group);
  if (!state_type && !group.state.empty() && !group.state[0][within].absent()) {
    state_type = group.state[0][within].type();
  }
  if (group.frozen || param.absent()) state_type.reset();
  traits.storage = with_error_prefix("parameter", tensor,
                                     [&] { return find_storage(param.type(), state_type); });
  require_usable(executor, param,
                 {.name = role_name(weights),
                  .index = tensor,
                  .size = param.size(),
                  .order = param.order(),
                  .written = !group.frozen,
                  .type = param.type()});
  lists_[weights][tensor] = param;
  if (group.frozen) return;

  const Storage& storage = storage_at(traits.storage);
  if (const Tensor given = entry_of(group.masters, within); !given.absent()) {
    if (!storage.has_master()) {
      refuse("parameter ", tensor,
             " has a master, which only bf16 and f16 weights with f32 state keep");
    }
    adopt(executor, master, given, storage.master);
  } else if (storage.has_master()) {
    allocations[master][static_cast<int>(storage.master)].push_back(tensor);
  }
  if (const Tensor given = entry_of(group.copies, within); !given.absent()) {
    with_error_prefix("parameter", tensor, [&] { require_valid_copy(param.type(), given.type()); });
    adopt(executor, copy, given, given.type());
  }
  for (int array = 0; array < settings.variant(traits.group).states.count; ++array) {
    if (group.state.empty()) {
      allocations[first_state + array][static_cast<int>(storage.state)].push_back(tensor);
    } else {
      adopt(executor, first_state + array, group.state[array][within], storage.state);
    }
  }
}

/// Checks one of the caller's arrays for the tensor that was added last, and puts it in list
/// `which`.
void ParameterArrays::adopt(const Executor& executor, std::size_t which, const Tensor& array,
                            DataType type) {
  const std::size_t tensor = traits_.size() - 1;
  const Tensor& param = lists_[weights][tensor];
  if (param.size() == 0 && array.absent()) return;
  require_usable(executor, array,
                 {.name = role_name(which),
                  .index = tensor,
                  .size = param.size(),
                  .order = param.order(),
                  .written = true,
                  .type = type});
  lists_[which][tensor] = array;
}

/// Refuses a slice whose update would differ from that of the same values in their whole tensor.
void ParameterArrays::require_exact_slices(const GroupSettings& settings) const {
  for (std::size_t tensor = 0; tensor < size(); ++tensor) {
    const ParameterInfo& slice = parameters_[tensor];
    const Traits& traits = traits_[tensor];
    if (slice.is_whole() || slice.size == 0 || traits.frozen) continue;
    const RuleVariant& variant = settings.variant(traits.group);
    if (variant.has_trust_ratio) {
      refuse("optimizer '", settings.rule().name, "' takes norms of whole tensors, so it cannot ",
             "update ", describe_slice(slice), "; give it all ", slice.whole_size(), " values");
    }
    if (storage_at(traits.storage).state == DataType::int8 && variant.states.count > 0)
      require_whole_blocks(slice, int8_block, "a block of 8-bit state");
  }
}

/// Allocates one zeroed arena for each list and type.
void ParameterArrays::allocate(const Executor& executor, const Allocations& allocations) {
  for (std::size_t which = 0; which < list_count; ++which) {
    for (std::size_t type = 0; type < allocations[which].size(); ++type) {
      const std::vector<std::size_t>& tensors = allocations[which][type];
      if (tensors.empty()) continue;
      std::vector<std::int64_t> sizes(tensors.size());
      for (std::size_t i = 0; i < sizes.size(); ++i) sizes[i] = lists_[weights][tensors[i]].size();
      const Arena& arena =
          arenas_.emplace_back(executor, "fusedstep::state", sizes, static_cast<DataType>(type));
      for (std::size_t i = 0; i < sizes.size(); ++i)
        lists_[which][tensors[i]] =
            arena.tensors()[i].with_order(lists_[weights][tensors[i]].order());
    }
  }
}

void ParameterArrays::require_disjoint() {
  for (std::size_t which = 0; which < list_count; ++which) {
    for (std::size_t tensor = 0; tensor < size(); ++tensor) {
      const Tensor& array = lists_[which][tensor];
      const auto begin = reinterpret_cast<std::uintptr_t>(array.data());
      if (array.size() > 0) extents_.push_back({begin, begin + array.bytes(), which, tensor});
    }
  }
  std::ranges::sort(extents_, {},
                    [](const Extent& x) { return std::tuple(x.begin, x.list, x.tensor); });
  const auto clash = std::ranges::adjacent_find(
      extents_, [](const Extent& low, const Extent& high) { return high.begin < low.end; });
  if (clash != extents_.end()) {
    refuse(role_name(clash[1].list), ' ', clash[1].tensor, " shares memory with ",
           role_name(clash[0].list), ' ', clash[0].tensor);
  }
}

void ParameterArrays::require_no_overlap(const Tensor& gradient, std::size_t tensor) const {
  if (gradient.size() == 0 || gradient.data() == lists_[weights][tensor].data()) return;
  const auto begin = reinterpret_cast<std::uintptr_t>(gradient.data());
  const auto next = std::ranges::upper_bound(extents_, begin, {}, &Extent::end);
  if (next == extents_.end() || next->begin >= begin + gradient.bytes()) return;
  refuse("gradient ", tensor, " shares memory with ", role_name(next->list), ' ', next->tensor);
}

}  // namespace fusedstep::detail
