#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <fusedstep/comm/bucket_plan.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/core/table.hpp>

namespace fusedstep::detail {

/// Takes the buckets of one rank through encoding, the wire and decoding, several at a time.
/// It owns the buffers and the residuals.
class Pipeline {
 public:
  /// One call's tensors, as kernels see them.
  struct Operands {
    const float* const* gradients;  ///< By local worker, then tensor.
    float* const* results;
    std::int64_t tensor_count;
    float divisor;
  };

  Pipeline(const Executor& executor, std::shared_ptr<Transport> transport, const CodecInfo& codec,
           int workers, BucketPlan plan);

  void run(const Operands& operands);

  const BucketPlan& plan() const { return plan_; }
  const Chunk* resident_blocks() { return blocks_.resident(); }
  WorkerRange local_workers() const { return local_; }
  Tensor worker_residual(int local_worker) const;
  Tensor owner_residual() const;
  std::int64_t bytes_sent() const;

 private:
  /// The buffers of one bucket in flight.
  struct Slot {
    std::byte* encoded;          ///< The whole bucket, from each local worker.
    std::byte* received;         ///< This rank's share, from each other worker.
    std::byte* reduced;          ///< The whole bucket, from the owners.
    int to_owners, from_owners;  ///< Channels.
  };

  Slot slot_of(std::int64_t bucket) const;
  BlockRun run_of(BlockRange range, const Operands& operands);
  /// Where a share's bytes start within its bucket's.
  std::int64_t offset_of(std::int64_t bucket, BlockRange share) const;
  void start_messages(int channel);

  void encode(std::int64_t bucket, const Operands& operands);
  void reduce(std::int64_t bucket, const Operands& operands);
  void decode(std::int64_t bucket, const Operands& operands);

  Executor executor_;
  std::shared_ptr<Transport> transport_;
  const CodecInfo& codec_;
  int rank_, ranks_, workers_;
  WorkerRange local_;
  BucketPlan plan_;
  Table<Chunk> blocks_;
  Table<BlockPlace> places_;
  std::int64_t lag_, slots_;
  std::int64_t bucket_stride_ = 0, share_stride_ = 0, slot_bytes_ = 0;
  std::vector<std::int64_t> owned_before_;  ///< By bucket: where its second residuals start.
  Buffer buffers_, worker_residuals_, owner_residual_;
  std::vector<Message> sends_, receives_;
};

}  // namespace fusedstep::detail
