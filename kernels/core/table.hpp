#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep::detail {

/// An array of structs that the host writes and kernels read. On a GPU it keeps a copy in device
/// memory, which it uploads only after a row has changed.
template <class Row>
class Table {
 public:
  Table(const Executor& executor, const std::string& label, std::vector<Row> rows)
      : executor_(executor), rows_(std::move(rows)) {
    if (!executor.on_host()) copy_ = Buffer(executor, label, rows_.size() * sizeof(Row));
  }

  const std::vector<Row>& rows() const { return rows_; }
  const Row& operator[](std::size_t index) const { return rows_[index]; }

  Row& edit(std::size_t index) {
    stale_ = true;
    return rows_[index];
  }

  /// Returns the rows' address in the executor's memory, after uploading them if they have changed.
  const Row* resident() {
    if (executor_.on_host()) return rows_.data();
    if (stale_) executor_.upload(copy_.as<Row>(), rows_.data(), rows_.size() * sizeof(Row));
    stale_ = false;
    return copy_.as<Row>();
  }

 private:
  Executor executor_;
  std::vector<Row> rows_;
  Buffer copy_;
  bool stale_ = true;
};

/// Validates a tensor that the caller passes in every step, and writes its address to `table[row]`.
/// An absent tensor is written as null. The slow check of its memory runs only for a new address.
inline void bind_tensor(const Executor& executor, const Tensor& tensor,
                        const TensorRequirements& required, Table<void*>& table, std::size_t row) {
  if (!tensor.absent()) require_fit(tensor, required);
  if (table[row] == tensor.data()) return;
  require_reach(executor, tensor, required);
  table.edit(row) = tensor.data();
}

}  // namespace fusedstep::detail
