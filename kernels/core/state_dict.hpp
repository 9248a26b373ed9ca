#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

/// Says which ranks hold the values of an array of state.
enum class Distribution : std::uint8_t {
  replicated,  ///< Every rank holds the same values.
  sharded,     ///< Each value is held by one rank.
  per_worker   ///< Each logical worker has an array of its own, of which one rank holds each value.
};

/// The type of the values of an array of state. It is a `DataType`, in which `u8` stands for the
/// bytes of 8-bit optimizer state, or a 64-bit integer.
enum class StateType : std::uint8_t { f32, f64, bf16, f16, u8, i64 };

/// One named array that the next step depends on, or one part of it that this rank holds. A rank
/// lists as many parts of a sharded or per-worker array as it holds, which may be none.
struct StateEntry {
  /// What the array holds, such as "weights", "optimizer/exp_avg" or "steps".
  std::string name;
  /// The parameter that the array belongs to, if any, as a position in `StateDict::parameters`.
  std::optional<std::size_t> parameter = {};
  /// Which ranks hold the array.
  Distribution distribution = Distribution::replicated;
  /// The worker, or the group of workers, that a `per_worker` array belongs to.
  int worker = 0;
  /// The position of this part's first value in the whole array. A checkpoint needs each part to
  /// start at a multiple of 4 bytes.
  std::int64_t offset = 0;

  /// The type of the values.
  StateType type = StateType::f32;
  /// The layout of a matrix in memory.
  Order order = Order::row_major;
  /// The part's values, and their size.
  std::byte* data = nullptr;
  std::int64_t bytes = 0;
  /// Whether `data` is in host memory even if the executor is a GPU.
  bool on_host = false;

  /// Whether the entry is one replicated number, as `add_count` and `add_real` make it.
  bool is_scalar = false;
  /// The least value of a scalar. A checkpoint with a smaller one counts as damaged.
  double minimum = 0;
  /// For a scalar that is an enumeration, the word for each value that it may have.
  std::vector<std::string_view> labels = {};

  /// Whether the entry holds something only at times, as gradients in flight do.
  bool is_optional = false;
  /// Whether the entry holds something now. All parts of an array must agree on this. Whoever
  /// restores an optional entry sets it.
  bool is_present = true;
};

/// Lists all that the next step depends on. Checkpoints, `tune::StateCopy` and `Optimizer::save`
/// know only this list, so a method has its state saved by adding entries to it.
///
/// To save the state, read the entries. To restore it, write to them and call `commit`. The arrays
/// are the live ones, so the list is valid only until the next step, but each later list of the
/// same owner has the same entries in the same order.
class StateDict {
 public:
  /// Makes an empty list.
  /// @param where The executor in whose memory the arrays live.
  explicit StateDict(Executor where);

  /// The executor in whose memory the arrays live.
  Executor executor;
  /// The names and shapes of the parameters that entries refer to.
  std::vector<ParameterInfo> parameters;
  /// The arrays and scalars, in the order in which they were added.
  std::vector<StateEntry> entries;
  /// The settings that the result depends on, as texts by name. A checkpoint is resumed only with
  /// the settings that it was saved with.
  std::map<std::string, std::string> settings;

  /// Adds a live array, which is replicated unless the caller changes that in the entry.
  /// @param name What the array holds.
  /// @param parameter The parameter that it belongs to, if any.
  /// @param values The array, in the executor's memory.
  /// @return The new entry. The reference is valid until the next one is added.
  StateEntry& add(std::string name, std::optional<std::size_t> parameter, const Tensor& values);

  /// Adds a copy of an integer that is not negative.
  /// @param name What the integer counts.
  /// @param value Its present value.
  /// @param labels For an enumeration, the words for 0, 1 and so on, which must outlive the list.
  /// @return The copy, for an `on_commit` function to read. It lives as long as the list.
  std::int64_t& add_count(std::string name, std::int64_t value,
                          std::vector<std::string_view> labels = {});

  /// Adds a copy of a floating-point number.
  /// @param name What the number is.
  /// @param value Its present value.
  /// @param minimum The least value that it may have.
  /// @return The copy, which lives as long as the list.
  double& add_real(std::string name, double value, double minimum = 0);

  /// Adds a copy of a replicated array of integers.
  /// @param name What the integers count.
  /// @param values Their present values.
  /// @return The copy, which lives as long as the list.
  const std::vector<std::int64_t>& add_counts(std::string name, std::vector<std::int64_t> values);

  /// Adds a function that `commit` calls.
  /// @param restore A function that copies the restored scalars and counts, and the entries'
  ///   `is_present`, back into the object that listed them.
  void on_commit(std::function<void(const StateDict&)> restore);

  /// Copies an entry's values to host memory, wherever they live.
  /// @param entry One of `entries`.
  /// @param to The destination, which has `entry.bytes` bytes.
  void read(const StateEntry& entry, std::span<std::byte> to) const;

  /// Overwrites an entry's values, wherever they live.
  /// @param entry One of `entries`.
  /// @param from The source in host memory, which has `entry.bytes` bytes.
  void write(const StateEntry& entry, std::span<const std::byte> from) const;

  /// Makes what was written to the entries take effect.
  /// @throws std::invalid_argument If an owner refuses a value.
  void commit() const;

 private:
  std::vector<std::shared_ptr<void>> copies_;
  std::vector<std::function<void(const StateDict&)>> restorers_;
};

}  // namespace fusedstep
