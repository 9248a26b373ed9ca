#include <algorithm>
#include <array>
#include <climits>
#include <stdexcept>

#include <fusedstep/comm/mpi_transport.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace {

void check(int code, const char* call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(detail::concat(call, " failed: ", text.data()));
}

/// A duplicate whose errors are returned to us instead of ending the program.
class Communicator {
 public:
  explicit Communicator(MPI_Comm original) {
    int started = 0;
    check(MPI_Initialized(&started), "MPI_Initialized");
    if (started == 0) throw std::logic_error("MPI has not been initialised");
    if (original == MPI_COMM_NULL) detail::refuse("the communicator is MPI_COMM_NULL");
    check(MPI_Comm_dup(original, &handle_), "MPI_Comm_dup");
    check(MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  }
  ~Communicator() {
    int finalized = 0;
    if (MPI_Finalized(&finalized) == MPI_SUCCESS && finalized == 0) MPI_Comm_free(&handle_);
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  MPI_Comm get() const { return handle_; }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
};

class MpiTransport final : public Transport {
 public:
  MpiTransport(MPI_Comm original, const MpiOptions& options)
      : comm_(original), max_bytes_(options.max_message_bytes) {
    check(MPI_Comm_rank(comm_.get(), &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(comm_.get(), &size_), "MPI_Comm_size");
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    Channel& state = channels_.at(channel);
    const bool staged = !executor.on_host();
    if (staged) state.prepare_staging(sends, receives);

    std::byte* stage = state.staging.data();
    for (const Message& message : receives) {
      post(MPI_Irecv, "MPI_Irecv", channel, message, staged ? stage : message.data);
      if (staged) stage += message.bytes;
    }
    for (const Message& message : sends) {
      if (staged) executor.download(stage, message.data, message.bytes);
      post(MPI_Isend, "MPI_Isend", channel, message, staged ? stage : message.data);
      if (staged) stage += message.bytes;
    }
    // Messages advance only inside MPI calls, and the caller is about to compute.
    int done = 0;
    check(MPI_Testall(state.count(), state.requests.data(), &done, MPI_STATUSES_IGNORE),
          "MPI_Testall");
  }

  void finish(const Executor& executor, int channel) override {
    Channel& state = channels_.at(channel);
    check(MPI_Waitall(state.count(), state.requests.data(), MPI_STATUSES_IGNORE), "MPI_Waitall");
    state.requests.clear();

    const std::byte* stage = state.staging.data();
    for (const Message& message : state.staged_receives) {
      executor.upload(message.data, stage, message.bytes);
      stage += message.bytes;
    }
    state.staged_receives.clear();
  }

  void all_gather(const void* mine, void* all, int bytes) override {
    check(MPI_Allgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, comm_.get()), "MPI_Allgather");
  }

  void native_sum(const Tensor& mine, const Tensor& result) override {
    const bool in_place = mine.data() == result.data();
    const std::int64_t most = max_bytes_ / std::int64_t{sizeof(float)};
    for (std::int64_t first = 0; first < result.size(); first += most) {
      const void* source = in_place ? MPI_IN_PLACE : mine.floats() + first;
      check(MPI_Allreduce(source, result.floats() + first,
                          static_cast<int>(std::min(most, result.size() - first)), MPI_FLOAT,
                          MPI_SUM, comm_.get()),
            "MPI_Allreduce");
    }
  }

 private:
  struct Channel {
    std::vector<MPI_Request> requests;
    std::vector<std::byte> staging;  ///< For device memory: the receives, then the sends.
    std::vector<Message> staged_receives;

    int count() const { return static_cast<int>(requests.size()); }

    void prepare_staging(std::span<const Message> sends, std::span<const Message> receives) {
      std::size_t bytes = 0;
      for (const auto messages : {sends, receives}) {
        for (const Message& message : messages) bytes += message.bytes;
      }
      staging.resize(std::max(staging.size(), bytes));
      staged_receives.assign(receives.begin(), receives.end());
    }
  };

  template <class Call>
  void post(Call call, const char* name, int channel, const Message& message, std::byte* data) {
    for (std::int64_t first = 0; first < message.bytes; first += max_bytes_) {
      const auto bytes = static_cast<int>(std::min(max_bytes_, message.bytes - first));
      MPI_Request& request = channels_[channel].requests.emplace_back(MPI_REQUEST_NULL);
      check(call(data + first, bytes, MPI_BYTE, message.peer, channel, comm_.get(), &request),
            name);
    }
  }

  Communicator comm_;
  std::int64_t max_bytes_;
  int rank_ = 0;
  int size_ = 1;
  std::array<Channel, channels> channels_;
};

}  // namespace

std::shared_ptr<Transport> mpi_transport(MPI_Comm communicator, const MpiOptions& options) {
  if (options.max_message_bytes < 4 || options.max_message_bytes > INT_MAX) {
    detail::refuse("max_message_bytes is ", options.max_message_bytes, "; it must be from 4 to ",
                   INT_MAX);
  }
  return std::make_shared<MpiTransport>(communicator, options);
}

}  // namespace fusedstep
