#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

/// Live bytes of an array that a checkpoint has.
struct Piece {
  std::string path;
  std::int64_t offset, bytes;
  std::byte* data;
  bool on_host;

  Piece part(Extent extent) const {
    return {path, extent.offset, extent.bytes, data + (extent.offset - offset), on_host};
  }
};

/// Throws `Damaged` unless a run could go on from the header's `progress`.
void require_valid_progress(const Header& header);

/// A distributed optimizer as the arrays and texts of a checkpoint. It refers to the live ones.
class State {
 public:
  /// Values move in blocks that stay in a cache while their checksum is taken.
  static constexpr std::int64_t block_bytes = 1 << 20;

  /// As the optimizer is now. Nothing of it may be in flight.
  State(DistributedOptimizer& optimizer, const Run& run);
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// Refuses a checkpoint of other settings or tensors. Otherwise returns what `expect` needs.
  Settings admit(const Header& header) const;
  /// Has this list the arrays of that checkpoint, in place of the present ones.
  void expect(const Settings& admitted);
  /// Once those have been filled.
  void restore();

  /// Gives `use` a piece's bytes in host memory, a block at a time, each with its offset.
  template <class Use>
  void copy_out(const Piece& piece, std::int64_t block, const Use& use) {
    each_block(piece, block, [&](std::byte* live, std::span<std::byte> bytes, std::int64_t offset) {
      if (!piece.on_host) executor_.download(bytes.data(), live, bytes.size());
      use(bytes, offset);
    });
  }

  /// The same for bytes that `fill` sets.
  template <class Fill>
  void copy_in(const Piece& piece, const Fill& fill) {
    each_block(piece, block_bytes,
               [&](std::byte* live, std::span<std::byte> bytes, std::int64_t offset) {
                 fill(bytes, offset);
                 if (!piece.on_host) executor_.upload(live, bytes.data(), bytes.size());
               });
  }

  const Executor& executor() const { return executor_; }

  Settings settings, progress;
  std::map<std::string, Form> forms;  ///< By path, of the whole arrays that this rank has some of.
  std::vector<Piece> common;          ///< Whole arrays, which are the same on all ranks.
  std::vector<Piece> own;             ///< This rank's residuals, in order.

 private:
  template <class Action>
  void each_block(const Piece& piece, std::int64_t block, const Action& action) {
    if (!piece.on_host) staging_.resize(std::max<std::size_t>(staging_.size(), block));
    for (std::int64_t done = 0; done < piece.bytes; done += block) {
      std::byte* const live = piece.data + done;
      action(live,
             std::span(piece.on_host ? live : staging_.data(), std::min(block, piece.bytes - done)),
             piece.offset + done);
    }
  }

  void list_arrays();
  void add(const std::string& group, std::size_t tensor, const Tensor& values);

  DistributedOptimizer& optimizer_;
  Executor executor_;
  std::vector<TensorInfo> tensors_;  ///< With names as a file has them.
  Position position_;
  std::vector<std::int64_t> step_counts_;
  std::vector<std::byte> staging_;
};

}  // namespace fusedstep::checkpoint
