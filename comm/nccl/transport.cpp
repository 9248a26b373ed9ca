#include <algorithm>
#include <bitset>
#include <optional>
#include <utility>

#include <fusedstep/comm/nccl/communicator.hpp>
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/buffer.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace detail {
namespace {

ncclDataType_t nccl_type(DataType type) {
  if (type == DataType::f64) return ncclFloat64;
  if (type == DataType::bf16) return ncclBfloat16;
  return type == DataType::f16 ? ncclFloat16 : ncclFloat32;
}

/// Each NCCL group costs a kernel and a thread, so messages are held back until one of them is
/// needed, and all that have been started by then form one group. The ranks start and finish their
/// channels in the same order, so they all form the same groups, as NCCL requires.
class NcclTransport final : public Transport {
 public:
  NcclTransport(std::shared_ptr<Transport> host, const Executor& executor, double timeout)
      : host_(std::move(host)),
        executor_(executor),
        timeout_(timeout),
        messages_(*host_, executor, timeout, NcclCommunicator::Mode::non_blocking) {
    connect_all_pairs();
  }

  ~NcclTransport() override {
    if (!sums_) return;
    if (messages_.has_failed()) sums_->abort_when_destroyed();
    if (sums_->has_failed()) messages_.abort_when_destroyed();
  }

  int rank() const override { return host_->rank(); }
  int size() const override { return host_->size(); }
  const void* mpi_communicator() const override { return host_->mpi_communicator(); }
  bool can_be_captured() const override { return true; }

  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    require_working();
    if (executor.on_host()) {
      host_channels_.set(channel);
      host_->start(executor, channel, sends, receives);
      return;
    }
    require_own_stream(executor);
    if (held_channels_.none()) held_in_capture_ = is_capturing(executor_);
    // A channel without messages counts too, since it may have some on other ranks.
    held_channels_.set(channel);
    const auto has_bytes = [](const Message& message) { return message.bytes > 0; };
    std::ranges::copy_if(sends, std::back_inserter(held_sends_), has_bytes);
    std::ranges::copy_if(receives, std::back_inserter(held_receives_), has_bytes);
  }

  /// Always returns true, even for messages in host memory, so that every rank enqueues a whole
  /// call at once. Otherwise rank A could hold part of a call back while it waits for rank B's
  /// host, and B's host could be waiting for its GPU, which needs that part.
  bool ready(int /*channel*/) override {
    require_working();
    return true;
  }

  void finish(const Executor& executor, int channel) override {
    require_working();
    if (executor.on_host()) {
      host_->finish(executor, channel);
      host_channels_.reset(channel);
    } else if (held_channels_.test(channel)) {
      if (is_capturing(executor_) != held_in_capture_)
        refuse("NCCL's messages must be started and finished in one capture, or both outside");
      enqueue_held();
    }
  }

  void cancel() noexcept override {
    drop_held();
    if (host_channels_.any()) host_->cancel();
  }

  void all_gather(const void* mine, void* all, int bytes) override {
    require_working();
    host_->all_gather(mine, all, bytes);
  }

  /// This is the baseline of benchmarks. It has a blocking communicator, as in nccl-tests, so that
  /// no thread is started for each call.
  void native_sum(const Tensor& mine, const Tensor& result) override {
    require_working();
    if (result.size() == 0) return;
    if (!sums_) {
      if (is_capturing(executor_))
        refuse("the first native_sum connects the ranks, so it cannot be captured");
      sums_.emplace(*host_, executor_, timeout_, NcclCommunicator::Mode::blocking);
    }
    sums_->enqueue([&](ncclComm_t comm, cudaStream_t stream) {
      check_nccl(nccl().all_reduce(mine.data(), result.data(), result.size(),
                                   nccl_type(result.type()), ncclSum, comm, stream),
                 "ncclAllReduce");
    });
  }

 private:
  /// NCCL connects two ranks at their first message. That waits for the other host and allocates
  /// device memory, which a step should not do and a capture forbids.
  void connect_all_pairs() {
    if (size() == 1) return;
    constexpr std::int64_t bytes = 16;
    const Buffer scratch(executor_, "fusedstep::nccl::greetings", size() * bytes);
    list_all_to_all(*host_, scratch.as<std::byte>(), bytes, held_sends_, held_receives_);
    enqueue_held();
    executor_.fence();
  }

  void enqueue_held() {
    if (!held_sends_.empty() || !held_receives_.empty()) {
      messages_.enqueue([this](ncclComm_t comm, cudaStream_t stream) {
        for (const auto& [peer, data, bytes] : held_receives_)
          check_nccl(nccl().recv(data, bytes, ncclUint8, peer, comm, stream), "ncclRecv");
        for (const auto& [peer, data, bytes] : held_sends_)
          check_nccl(nccl().send(data, bytes, ncclUint8, peer, comm, stream), "ncclSend");
      });
    }
    drop_held();
  }

  void drop_held() {
    held_channels_.reset();
    held_sends_.clear();
    held_receives_.clear();
  }

  void require_working() {
    messages_.require_working();
    if (sums_) sums_->require_working();
  }

  void require_own_stream(const Executor& executor) const {
    if (executor.name() != executor_.name() || cuda_stream(executor) != cuda_stream(executor_))
      refuse("this NCCL transport was made for another stream or execution space instance");
  }

  std::shared_ptr<Transport> host_;
  Executor executor_;
  double timeout_;
  NcclCommunicator messages_;
  std::optional<NcclCommunicator> sums_;
  std::bitset<channels> host_channels_;  ///< Those with messages in flight on `host_`.

  // These have been started, but not yet given to NCCL.
  std::bitset<channels> held_channels_;
  std::vector<Message> held_sends_, held_receives_;
  bool held_in_capture_ = false;
};

}  // namespace

std::string nccl_obstacle_of_ranks(Transport& host, const Executor& executor) {
  if (const std::optional<RankText> first = first_text(host, nccl_obstacle(executor)))
    return host.size() == 1 ? first->text : concat("on rank ", first->rank, ", ", first->text);
  const std::vector<std::string> names = gather_text(host, nccl().name);
  const auto other =
      std::ranges::find_if(names, [&](const auto& name) { return name != names[0]; });
  if (other == names.end()) return "";
  return concat("rank 0 has loaded ", names[0], ", but rank ", other - names.begin(), ' ', *other);
}

}  // namespace detail

std::string nccl_obstacle(const Executor& executor) {
  std::string no_gpu = detail::concat("NCCL needs a CUDA GPU, not ", executor.name());
  if (executor.on_host()) return no_gpu;
  const detail::NcclLibrary& library = detail::nccl();
  if (!library.obstacle.empty()) return library.obstacle;
  if (library.is_stand_in)
    return executor.is_emulated() ? "" : "the stand-in for NCCL serves only the emulated GPU";
  if (!detail::is_cuda(executor)) return no_gpu;
  if (detail::cuda_stream(executor) == cudaStreamPerThread)
    return "NCCL launches from threads of its own, so it cannot use cudaStreamPerThread";
  return "";
}

std::shared_ptr<Transport> nccl_transport(const std::shared_ptr<Transport>& host,
                                          const Executor& executor, const NcclOptions& options) {
  if (host == nullptr) detail::refuse("the host's transport is null");
  detail::require_valid_timeout(options.timeout);
  if (const std::string obstacle = detail::nccl_obstacle_of_ranks(*host, executor);
      !obstacle.empty()) {
    detail::refuse(obstacle);
  }
  if (std::ranges::max(detail::gather(*host, int{detail::is_capturing(executor)})) > 0)
    detail::refuse("an NCCL transport cannot be made during a capture; make it before");
  return std::make_shared<detail::NcclTransport>(host, executor, options.timeout);
}

}  // namespace fusedstep
