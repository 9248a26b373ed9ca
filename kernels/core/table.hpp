#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep::detail {

/// The copy of a table in a GPU's memory. A graph keeps the copy with which it was captured, so
/// later rows go to a new one. All copies are freed with this object.
class DeviceCopy {
 public:
  explicit DeviceCopy(std::string label) : label_(std::move(label)) {}

  void mark_stale() { is_stale_ = true; }
  /// Returns the address of a copy of `rows`, which is made or renewed if it is stale.
  const std::byte* of(const Executor& executor, std::span<const std::byte> rows);
  /// Has the graphs that use the present copy see a new row from their next replay on.
  void overwrite(const Executor& executor, std::size_t offset, std::span<const std::byte> row);

 private:
  std::string label_;
  std::shared_ptr<std::byte> copy_;
  /// Earlier copies, which a graph may read, or which could not be freed during a capture.
  std::vector<std::shared_ptr<std::byte>> retired_;
  bool is_stale_ = true, is_captured_ = false;
};

/// An array of structs that the host writes and kernels read. On a GPU it keeps a copy in device
/// memory, which it uploads when it is built, and then only after a row has changed.
template <class Row>
class Table {
 public:
  Table(Executor executor, const std::string& label, std::vector<Row> rows)
      : executor_(std::move(executor)),
        rows_(std::move(rows)),
        copy_(executor_.on_host() ? std::string() : label) {
    resident();
  }

  const std::vector<Row>& rows() const { return rows_; }
  const Row& operator[](std::size_t index) const { return rows_[index]; }

  /// Changes a row for later launches. Those that were captured in a graph keep the old row.
  Row& edit(std::size_t index) {
    copy_.mark_stale();
    return rows_[index];
  }

  /// Changes a row for later launches and for later replays of graphs. No `edit` must have followed
  /// their capture, and the stream must not be capturing now.
  void overwrite(std::size_t index, const Row& row) {
    copy_.overwrite(executor_, index * sizeof(Row), std::as_bytes(std::span(&row, 1)));
    rows_[index] = row;
  }

  /// Returns the rows' address in the executor's memory, after uploading them if they have changed.
  const Row* resident() {
    if (executor_.on_host()) return rows_.data();
    return reinterpret_cast<const Row*>(copy_.of(executor_, std::as_bytes(std::span(rows_))));
  }

  const Executor& executor() const { return executor_; }

 private:
  Executor executor_;
  std::vector<Row> rows_;
  DeviceCopy copy_;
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
