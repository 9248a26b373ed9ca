#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/group_settings.hpp>

namespace fusedstep::detail {

/// Every array that a step writes, for the tensors of all groups. It checks the caller's, and
/// allocates those that the caller did not bring.
class WrittenArrays {
 public:
  /// The lists, each of which has an entry for every tensor, or `Tensor()`.
  enum List : std::uint8_t { weights, master, copy, first_state };

  struct Facts {
    std::int32_t group;
    int storage;  ///< A row of `Storages`.
    bool frozen;  ///< For good, with its group.
  };

  WrittenArrays(const Executor& executor, const std::vector<ParamGroup>& groups,
                const GroupSettings& settings);

  std::size_t size() const { return facts_.size(); }
  const Facts& facts(std::size_t tensor) const { return facts_[tensor]; }
  const std::vector<Tensor>& list(std::size_t which) const { return lists_[which]; }
  const ParameterList& parameters() const { return parameters_; }

  /// Refuses a gradient that a step would write to. Only its own weights are safe, since each of
  /// their values is read before it is written.
  void require_untouched(const Tensor& gradient, std::size_t tensor) const;

 private:
  static constexpr std::size_t list_count = first_state + max_states;

  struct Extent {
    std::uintptr_t begin, end;
    std::size_t list, tensor;
  };
  /// For each list and type, the tensors that need an array allocated.
  using Wanted = std::array<std::array<std::vector<std::size_t>, 5>, list_count>;

  void add_tensor(const Executor& executor, const ParamGroup& group, std::size_t within,
                  const GroupSettings& settings, Wanted& wanted);
  void adopt(const Executor& executor, std::size_t which, const Tensor& array, DataType type);
  void require_exact_slices(const GroupSettings& settings) const;
  void allocate(const Executor& executor, const Wanted& wanted);
  void require_disjoint();

  std::vector<Facts> facts_;
  ParameterList parameters_;
  std::array<std::vector<Tensor>, list_count> lists_;
  std::vector<Arena> arenas_;
  std::vector<Extent> extents_;  ///< By address.
};

}  // namespace fusedstep::detail
