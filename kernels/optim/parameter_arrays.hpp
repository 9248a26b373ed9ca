#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/group_settings.hpp>

namespace fusedstep::detail {

/// Lists the weights, masters, copies and state of the tensors of all groups. It checks the arrays
/// that the caller gives, and allocates the others.
class ParameterArrays {
 public:
  /// Names the lists of arrays. Each has an entry for every tensor, which may be `Tensor()`. The
  /// rule's arrays of state follow one another from `first_state` on.
  enum List : std::uint8_t { weights, master, copy, first_state };

  struct Traits {
    std::int32_t group;
    int storage;  ///< A row of `Storages`.
    /// Whether the tensor's group is frozen, so that it has no state.
    bool frozen;
  };

  ParameterArrays(const Executor& executor, const std::vector<ParamGroup>& groups,
                  const GroupSettings& settings);

  std::size_t size() const { return traits_.size(); }
  const Traits& traits(std::size_t tensor) const { return traits_[tensor]; }
  const std::vector<Tensor>& list(std::size_t which) const { return lists_[which]; }
  const ParameterList& parameters() const { return parameters_; }

  /// Refuses a gradient that overlaps an array that a step writes. A gradient may be its tensor's
  /// own weights, since each of their values is read before it is written.
  void require_no_overlap(const Tensor& gradient, std::size_t tensor) const;

 private:
  static constexpr std::size_t list_count = first_state + max_states;

  /// The addresses of one array.
  struct Extent {
    std::uintptr_t begin, end;
    std::size_t list, tensor;
  };

  /// Lists, for each list and data type, the tensors that need an array allocated.
  using Allocations = std::array<std::array<std::vector<std::size_t>, 5>, list_count>;

  void add_tensor(const Executor& executor, const ParamGroup& group, std::size_t within,
                  const GroupSettings& settings, Allocations& allocations);
  void adopt(const Executor& executor, std::size_t which, const Tensor& array, DataType type);
  void require_exact_slices(const GroupSettings& settings) const;
  void allocate(const Executor& executor, const Allocations& allocations);
  void require_disjoint();

  std::vector<Traits> traits_;
  ParameterList parameters_;
  std::array<std::vector<Tensor>, list_count> lists_;
  std::vector<Arena> arenas_;
  /// The extents of all arrays, sorted by address.
  std::vector<Extent> extents_;
};

}  // namespace fusedstep::detail
