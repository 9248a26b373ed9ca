#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Says which ranks hold the values of an array of state.
enum class Distribution : std::uint8_t {
  replicated,  ///< Every rank holds the same values.
  sharded,     ///< Each value is held by one rank.
  per_worker   ///< Each logical worker has an array of its own, of which one rank holds each value.
};

/// The type of the values of an array of state. `u8` stands for blocks of 8-bit optimizer state.
enum class StateType : std::uint8_t { f32, f64, bf16, f16, u8, i64 };

/// One named array that the next step depends on, or this rank's part of one.
struct StateEntry {
  /// What the array holds, such as "weights", "optimizer/exp_avg" or "steps".
  std::string name;
  /// The parameter that it belongs to, as a position in `Optimizer::parameters()`, if any.
  std::optional<std::size_t> parameter = {};
  Distribution distribution = Distribution::replicated;
  /// The worker, or the group of workers, whose array this is if it is `per_worker`.
  int worker = 0;
  /// The position of this part's first value in the parameter.
  std::int64_t offset = 0;

  StateType type = StateType::f32;
  Order order = Order::row_major;
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  /// Whether `data` is in host memory even if the executor is a GPU.
  bool on_host = false;
  /// Whether it is a single number, such as a count of steps.
  bool is_scalar = false;
  /// For a scalar that is an enumeration, the word for each of its values.
  std::vector<std::string_view> labels = {};

  /// Whether the array holds something only at times, as gradients in flight do.
  bool is_optional = false;
  /// Whether it holds something now. Whoever restores an optional array sets this.
  bool is_present = true;
};

/// Lists all that the next step depends on. The large arrays are the live ones, and counters are
/// copies that the list owns. To save the state, read the entries. To restore it, write to them and
/// call `commit`. The list is valid until the next step.
class StateDict {
 public:
  std::vector<StateEntry> entries;

  /// Adds the live array `values` of a parameter, and returns the entry for further settings.
  StateEntry& add(std::string name, std::size_t parameter, const Tensor& values);
  /// Adds a copy of a number. The reference stays valid as long as the list, or a copy of it,
  /// lives.
  std::int64_t& add_count(std::string name, std::int64_t value,
                          std::vector<std::string_view> labels = {});
  double& add_real(std::string name, double value);
  /// Adds a function that `commit` calls, to take the restored values back into their owner.
  void on_commit(std::function<void(const StateDict&)> restore);

  /// Makes the values that were written to the entries take effect.
  void commit() const;

 private:
  std::vector<std::shared_ptr<void>> copies_;
  std::vector<std::function<void(const StateDict&)>> restorers_;
};

}  // namespace fusedstep
