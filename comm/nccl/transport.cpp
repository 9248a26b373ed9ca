#include <algorithm>
#include <utility>

#include <fusedstep/comm/nccl/communicator.hpp>
#include <fusedstep/comm/nccl/transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

class NcclTransport final : public Transport {
 public:
  NcclTransport(std::shared_ptr<Transport> host, const Executor& executor, double timeout)
      : host_(std::move(host)), executor_(executor), nccl_(*host_, executor, timeout) {}

  int rank() const override { return host_->rank(); }
  int size() const override { return host_->size(); }
  const void* mpi_communicator() const override { return host_->mpi_communicator(); }

  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    nccl_.require_working();
    if (executor.on_host()) {
      host_->start(executor, channel, sends, receives);
      return;
    }
    require_own_stream(executor);
    if (sends.empty() && receives.empty()) return;
    // All calls form one group, so that sends and receives of any lengths advance together.
    nccl_.enqueue([&](ncclComm_t comm, cudaStream_t stream) {
      for (const auto& [peer, data, bytes] : receives) {
        if (bytes > 0) check_nccl(ncclRecv(data, bytes, ncclUint8, peer, comm, stream), "ncclRecv");
      }
      for (const auto& [peer, data, bytes] : sends) {
        if (bytes > 0) check_nccl(ncclSend(data, bytes, ncclUint8, peer, comm, stream), "ncclSend");
      }
    });
  }

  /// Always returns true, even for messages in host memory, so that every rank enqueues a whole
  /// call at once. Otherwise rank A could hold part of a call back while it waits for rank B's
  /// host, and B's host could be waiting for its GPU, which needs that part.
  bool ready(int /*channel*/) override {
    nccl_.require_working();
    return true;
  }

  void finish(const Executor& executor, int channel) override {
    nccl_.require_working();
    if (executor.on_host()) host_->finish(executor, channel);
  }

  void all_gather(const void* mine, void* all, int bytes) override {
    nccl_.require_working();
    host_->all_gather(mine, all, bytes);
  }

  void native_sum(const Tensor& mine, const Tensor& result) override {
    if (result.size() == 0) return;
    nccl_.enqueue([&](ncclComm_t comm, cudaStream_t stream) {
      ncclDataType_t type = result.type() == DataType::f64 ? ncclFloat64 : ncclFloat32;
      if (result.type() == DataType::bf16) type = ncclBfloat16;
      if (result.type() == DataType::f16) type = ncclFloat16;
      check_nccl(
          ncclAllReduce(mine.data(), result.data(), result.size(), type, ncclSum, comm, stream),
          "ncclAllReduce");
    });
  }

 private:
  void require_own_stream(const Executor& executor) const {
    if (executor.name() != executor_.name() || cuda_stream(executor) != cuda_stream(executor_))
      refuse("this NCCL transport was made for another execution space instance");
  }

  std::shared_ptr<Transport> host_;
  Executor executor_;
  NcclCommunicator nccl_;
};

}  // namespace

std::shared_ptr<Transport> open_nccl_transport(const std::shared_ptr<Transport>& host,
                                               const Executor& executor, const NcclOptions& options,
                                               bool reaches) {
  if (host == nullptr) refuse("the host's transport is null");
  require_valid_timeout(options.timeout);
  const std::vector<std::string> others = gather_text(*host, reaches ? "" : executor.name());
  if (const auto first = std::ranges::find_if_not(others, &std::string::empty);
      first != others.end()) {
    refuse("NCCL needs a CUDA GPU on every rank, but rank ", first - others.begin(), " runs on ",
           *first);
  }
  return std::make_shared<NcclTransport>(host, executor, options.timeout);
}

}  // namespace fusedstep::detail
