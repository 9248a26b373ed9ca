#include <algorithm>
#include <climits>
#include <cstring>
#include <exception>
#include <optional>
#include <thread>

#include <fusedstep/comm/mpi/channel.hpp>
#include <fusedstep/comm/mpi/device_pointers.hpp>
#include <fusedstep/comm/mpi/liveness_check.hpp>
#include <fusedstep/comm/mpi/network.hpp>
#include <fusedstep/comm/mpi/shared_rings.hpp>
#include <fusedstep/comm/mpi_transport.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep {
namespace {

using detail::Channel;
using detail::check;
using detail::concat;
using detail::refuse;

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm original, const MpiOptions& options,
               const std::optional<WindowOptions>& windows)
      : max_bytes_(options.max_message_bytes),
        chunk_(options.pipeline_chunk),
        timeout_(options.timeout),
        always_stages_(options.always_stage) {
    int started = 0;
    check(MPI_Initialized(&started), "MPI_Initialized");
    if (started == 0) throw std::logic_error("MPI has not been initialised");
    if (original == MPI_COMM_NULL) refuse("the communicator is MPI_COMM_NULL");
    comm_.create("MPI_Comm_dup", [&](MPI_Comm* copy) { return MPI_Comm_dup(original, copy); });
    check(MPI_Comm_set_errhandler(comm_.get(), MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
    check(MPI_Comm_rank(comm_.get(), &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(comm_.get(), &size_), "MPI_Comm_size");
    for (Channel& channel : *channels_) {
      channel.requests.reserve(4 * size_ + 256);
      channel.peers.reserve(channel.requests.capacity());
    }
    try {
      require_same_options(windows);
      find_links();
      if (windows) open_windows(*windows);
      list_paths(windows);
    } catch (const std::runtime_error&) {
      abandon();
      throw;
    }
  }

  ~MpiTransport() override {
    if (!failure_.empty() || std::uncaught_exceptions() > exceptions_at_start_) abandon();
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  bool uses_shared_memory() const override { return (rings_ ? rings_->peers() : 0) == size_ - 1; }
  const void* mpi_communicator() const override { return &comm_.get(); }

  std::vector<MessagePath> paths() const override { return paths_; }

  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    start_with(executor, channel, sends, receives, {.path = paths_.front()});
  }

  void start_with(const Executor& executor, int channel, std::span<const Message> sends,
                  std::span<const Message> receives, const Delivery& delivery) override {
    Channel& state = usable_channel(channel);
    state.waited = {};
    if (!executor.on_host()) {
      state.staging.begin(executor, sends, receives, direct_peers(executor));
      sends = state.staging.sends();
      receives = state.staging.receives();
    }
    const bool lends = executor.on_host() && !delivery.locations.empty();
    for (std::size_t i = 0; i < receives.size(); ++i)
      post(channel, receives[i], delivery.path, false, lends ? &delivery.locations[i] : nullptr);
    state.receives = state.requests.size();
    for (const Message& message : sends) post(channel, message, delivery.path, true);
    // Messages advance only inside these calls, and the caller is about to compute.
    poll(channel);
  }

  bool ready(int channel) override {
    usable_channel(channel);
    if (poll(channel)) return true;
    check_timeout(channel);
    return false;
  }

  void finish(const Executor& executor, int channel) override {
    Channel& state = usable_channel(channel);
    wait_for(channel);
    state.staging.end(executor);
  }

  void release(int channel) override {
    if (rings_) rings_->release(channel);
  }

  void cancel() noexcept override {
    if (rings_) rings_->cancel();
    for (Channel& channel : *channels_) channel.cancel_receives();
  }

  void all_gather(const void* mine, void* all, int bytes) override {
    Channel& state = usable_channel(gather_channel);
    if (bytes == 0) return;
    // After a time-out the request stays open, so it must not hold the caller's memory.
    state.waited = {};
    state.gathered.resize(static_cast<std::size_t>(bytes) * size_);
    std::memcpy(&state.gathered[static_cast<std::size_t>(bytes) * rank_], mine, bytes);
    check(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, state.gathered.data(), bytes, MPI_BYTE,
                         comm_.get(), state.add_request(MPI_ANY_SOURCE)),
          "MPI_Iallgather");
    wait_for(gather_channel);
    std::memcpy(all, state.gathered.data(), state.gathered.size());
  }

 private:
  /// What connects this rank to another. Messages over `other`, such as RDMA, are not split.
  enum class Link : std::uint8_t { within_node, tcp, other };

  /// The extra channel that `all_gather` uses.
  static constexpr int gather_channel = channels;

  /// Returns the length of the chunks that a message is sent in, chosen to stay below MPI's eager
  /// limit: about 4 KiB within a node, and 64 KiB for Open MPI over TCP. A longer message first
  /// waits for a reply from the receiver (the rendezvous protocol). Within a node, up to four eager
  /// messages arrive sooner than that. Over TCP, the reply would queue behind the data that goes
  /// the other way, and leave the link idle.
  std::int64_t chunk_bytes(const Message& message) const {
    constexpr std::int64_t within_node = 3968;
    constexpr std::int64_t over_tcp = 63 << 10;
    if (chunk_ > 0) return chunk_;
    const Link link = links_[message.peer];
    if (link != Link::within_node) return link == Link::tcp ? over_tcp : message.bytes;
    return message.bytes <= 4 * within_node ? within_node : message.bytes;
  }

  bool passes_pointers(const Executor& executor) const {
    return !always_stages_ && detail::is_cuda(executor) && detail::mpi_takes_cuda_pointers();
  }

  /// Returns for each rank whether its messages can stay in device memory. Those that go through a
  /// shared ring cannot, since the host copies them.
  const std::vector<bool>& direct_peers(const Executor& executor) {
    direct_.assign(size_, passes_pointers(executor));
    for (int peer = 0; rings_ && peer < size_; ++peer)
      direct_[peer] = direct_[peer] && !rings_->reaches(peer);
    return direct_;
  }

  void open_windows(const WindowOptions& windows) {
    rings_.emplace(comm_.get(), windows.bytes);
    const std::vector<int> lacks_memory =
        detail::gather(*this, windows.required && rings_->lacks_memory() ? 1 : 0);
    if (const auto first = std::ranges::find(lacks_memory, 1); first != lacks_memory.end()) {
      refuse("the node of rank ", first - lacks_memory.begin(),
             " has too little room in /dev/shm for shared windows, or its MPI offers none");
    }
  }

  /// Lists the paths within a node that the options leave open.
  void list_paths(const std::optional<WindowOptions>& windows) {
    const auto on_any_rank = [&](bool here) {
      return std::ranges::max(detail::gather(*this, int{here})) > 0;
    };
    const bool has_window = windows && on_any_rank(rings_ && rings_->peers() > 0);
    if (has_window) {
      const MessagePath usual{.window = true,
                              .chunk = chunk_ > 0 ? chunk_ : 32 << 10,
                              .longest_loan = std::ranges::min(
                                  detail::gather(*this, rings_ ? rings_->longest_loan() : 0))};
      paths_.push_back(usual);
      if (!on_any_rank(!detail::RingWriter::can_stream()))
        paths_.emplace_back(usual).streaming_stores = true;
      if (chunk_ == 0) paths_.emplace_back(usual).chunk = 4 << 10;
    }
    if (!has_window || !on_any_rank(windows->required)) paths_.push_back({.chunk = chunk_});
  }

  /// Gives up MPI's objects without freeing them, after a failure.
  void abandon() {
    if (rings_) rings_->abandon();
    comm_.abandon();
    // Open requests may still write to the channels' buffers, so those are leaked.
    if (!failure_.empty())
      static_cast<void>(channels_.release());  // NOLINT(bugprone-unused-return-value)
  }

  void find_links() {
    std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
    int length = 0;
    check(MPI_Get_processor_name(name.data(), &length), "MPI_Get_processor_name");
    const std::vector<std::string> nodes =
        detail::gather_text(*this, std::string(name.data(), length));
    const std::vector<detail::Network> networks =
        detail::gather(*this, detail::find_network(always_stages_));
    for (int peer = 0; peer < size_; ++peer) {
      const Link between_nodes =
          splits_messages(networks[rank_], networks[peer]) ? Link::tcp : Link::other;
      links_.push_back(nodes[peer] == nodes[rank_] ? Link::within_node : between_nodes);
    }
  }

  void require_same_options(const std::optional<WindowOptions>& windows) {
    detail::require_same_text(
        *this, "the transport",
        concat(windows ? "shared windows" : "messages", " with max_message_bytes ", max_bytes_,
               " and pipeline_chunk ", chunk_));
    detail::require_valid_pipeline_chunk(chunk_);
    if (max_bytes_ < 4 || max_bytes_ > INT_MAX) {
      refuse("max_message_bytes is ", max_bytes_, "; it must be from 4 to ", INT_MAX);
    }
  }

  /// Returns a channel, or throws if the transport has failed.
  Channel& usable_channel(int channel) {
    if (!failure_.empty()) throw std::runtime_error(failure_);
    return channels_->at(channel);
  }

  void post(int channel, const Message& message, const MessagePath& path, bool is_send,
            const std::byte** location = nullptr) {
    if (message.peer < 0 || message.peer >= size_)
      throw std::runtime_error(concat("there is no rank ", message.peer));
    if (path.window && rings_ && rings_->reaches(message.peer)) {
      rings_->post({.channel = channel,
                    .rest = message,
                    .burst = path.chunk,
                    .streaming_stores = path.streaming_stores,
                    .location = location},
                   is_send);
      return;
    }
    const std::int64_t most = std::min(chunk_bytes(message), max_bytes_);
    for (std::int64_t first = 0; first < message.bytes; first += most) {
      const auto bytes = static_cast<int>(std::min(most, message.bytes - first));
      MPI_Request* request = (*channels_)[channel].add_request(message.peer);
      if (is_send) {
        check(MPI_Isend(message.data + first, bytes, MPI_BYTE, message.peer, channel, comm_.get(),
                        request),
              "MPI_Isend");
      } else {
        check(MPI_Irecv(message.data + first, bytes, MPI_BYTE, message.peer, channel, comm_.get(),
                        request),
              "MPI_Irecv");
      }
    }
  }

  /// Makes progress, and returns whether the messages of `channel` are complete.
  bool poll(int channel) {
    if (rings_) rings_->progress();
    return (*channels_)[channel].test_requests() &&
           (!rings_ || channel == gather_channel || rings_->is_done(channel));
  }

  void wait_for(int channel) {
    constexpr int polls_between_checks = 32;
    for (int polls = 1; !poll(channel); polls = polls % polls_between_checks + 1) {
      if (polls < polls_between_checks) continue;
      check_timeout(channel);
      std::this_thread::yield();  // The rank that is waited for may need this core.
    }
  }

  /// Throws if this rank or another has timed out. The error names the ranks that are at fault.
  void check_timeout(int channel) {
    Channel& state = (*channels_)[channel];
    const bool timed_out = state.waited.is_past(timeout_);
    if (!timed_out && !detail::ping_has_arrived(comm_.get())) return;

    std::vector<int> open;
    for (std::size_t i = 0; i < state.requests.size(); ++i) {
      int done = 0;
      MPI_Test(&state.requests[i], &done, MPI_STATUS_IGNORE);
      if (done == 0 && state.peers[i] != MPI_ANY_SOURCE) open.push_back(state.peers[i]);
    }
    if (rings_) rings_->list_open(channel, open);
    const std::vector<int> silent = detail::find_silent_ranks(comm_.get());
    failure_ = timed_out ? concat("timed out after ", timeout_, " s") : "another rank timed out";
    failure_ +=
        silent.empty()
            ? concat(", waiting for ", open.empty() ? "all ranks" : detail::name_ranks(open),
                     "; all answer, so one came late or they are in different calls")
            : concat(", waiting for ", detail::name_ranks(silent), ", which did not answer");
    cancel();
    throw std::runtime_error(failure_);
  }

  detail::Communicator comm_;
  std::optional<detail::SharedRings> rings_;
  std::int64_t max_bytes_, chunk_;
  double timeout_;
  bool always_stages_;
  int rank_ = 0;
  int size_ = 1;
  std::vector<Link> links_;  ///< The link to each rank.
  std::vector<MessagePath> paths_;
  std::vector<bool> direct_;
  int exceptions_at_start_ = std::uncaught_exceptions();
  std::unique_ptr<std::array<Channel, channels + 1>> channels_ =
      std::make_unique<std::array<Channel, channels + 1>>();
  std::string failure_;
};

std::shared_ptr<Transport> make_transport(MPI_Comm communicator, const MpiOptions& options,
                                          const std::optional<WindowOptions>& windows) {
  detail::require_valid_timeout(options.timeout);
  return std::make_shared<MpiTransport>(communicator, options, windows);
}

}  // namespace

std::shared_ptr<Transport> mpi_transport(MPI_Comm communicator, const MpiOptions& options) {
  return make_transport(communicator, options, std::nullopt);
}

std::shared_ptr<Transport> shared_window_transport(MPI_Comm communicator, const MpiOptions& options,
                                                   const WindowOptions& windows) {
  return make_transport(communicator, options, windows);
}

}  // namespace fusedstep
