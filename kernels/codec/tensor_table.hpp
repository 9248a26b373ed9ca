#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/table.hpp>

namespace fusedstep::detail {

/// Keeps the addresses and the types of a call's sources or results where kernels can read them.
class TensorTable {
 public:
  TensorTable(const Executor& executor, const std::string& label, std::size_t size)
      : executor_(executor),
        addresses_(executor, label, std::vector<void*>(size)),
        types_(executor, label, std::vector(size, DataType::f32)) {}

  /// Checks a tensor, and makes it entry `entry`. Where f32 is required, a 16-bit type will do too.
  void bind(std::size_t entry, const Tensor& tensor, TensorRequirements required) {
    const bool is_half = is_16_bit(tensor.type()) && !tensor.absent();
    if (is_half && required.type == DataType::f32) required.type = tensor.type();
    bind_tensor(executor_, tensor, required, addresses_, entry);

    const DataType type = is_half ? tensor.type() : DataType::f32;
    if (type == types_[entry]) return;
    count(types_[entry], -1);
    count(type, 1);
    types_.edit(entry) = type;
  }

  void* const* addresses() { return addresses_.resident(); }
  /// Returns the type of each entry, or null if no tensor has a 16-bit type.
  const DataType* types() { return bf16_count_ + f16_count_ > 0 ? types_.resident() : nullptr; }
  bool has_f16() const { return f16_count_ > 0; }

 private:
  void count(DataType type, int change) {
    if (type == DataType::bf16) bf16_count_ += change;
    if (type == DataType::f16) f16_count_ += change;
  }

  Executor executor_;
  Table<void*> addresses_;
  Table<DataType> types_;  ///< Has f32 for every entry that is not a 16-bit tensor.
  std::int64_t bf16_count_ = 0, f16_count_ = 0;
};

}  // namespace fusedstep::detail
