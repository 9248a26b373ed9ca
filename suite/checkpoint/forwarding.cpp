// There are three rounds. Each rank requests the ranges that it misses. Each rank then announces
// which of the requested ranges its files hold. Lastly the senders take turns to send them.
#include <exception>
#include <memory>
#include <utility>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/forwarding.hpp>

namespace fusedstep::checkpoint {
namespace {

/// No collective uses this channel.
constexpr int forwarding_channel = Transport::channels - 1;

/// The paths and ranges of the segments that one rank misses.
using Requests = std::vector<std::pair<std::string, Extent>>;

/// Tells a rank that it will be sent a range.
struct Announcement {
  std::int64_t receiver;
  std::int64_t request;  ///< A position in the receiver's `Requests`.
  Extent extent;
};

enum class Direction : std::uint8_t { send, receive };

void transfer_block(Transport& transport, Direction direction, int peer,
                    std::span<std::byte> bytes) {
  const Executor host = Executor::host();
  const Message message{.peer = peer, .data = bytes.data(), .bytes = std::ssize(bytes)};
  const std::span<const Message> one(&message, 1);
  const std::span<const Message> none;
  const bool sends = direction == Direction::send;
  transport.start(host, forwarding_channel, sends ? one : none, sends ? none : one);
  transport.finish(host, forwarding_channel);
}

void receive_segment(Transport& transport, HostStaging& staging, int sender,
                     const Segment& segment) {
  staging.copy_in(segment, [&](std::span<std::byte> bytes, std::int64_t /*offset*/) {
    transfer_block(transport, Direction::receive, sender, bytes);
  });
}

/// Serves other ranks from the files that are assigned to this one.
class FileServer {
 public:
  explicit FileServer(Transport& transport) : transport_(transport) {}

  /// Opens a file, and plans to send all that it holds of each rank's requests.
  void add_file(const std::string& path, const std::vector<Requests>& requests) {
    readers_.push_back(with_path(path, [&] { return std::make_unique<FileReader>(path); }));
    for (int rank = 0; rank < transport_.size(); ++rank) {
      // This rank has already read all that it can reach.
      if (rank != transport_.rank()) plan_sends(*readers_.back(), rank, requests[rank]);
    }
  }

  const std::vector<Announcement>& announcements() const { return announcements_; }

  /// Sends what was announced. It goes on after a read that fails, since the receiver is waiting.
  void send_all() {
    std::vector<std::byte> block(block_bytes);
    for (const auto& [receiver, reader, array, range] : sends_) {
      for (std::int64_t done = 0; done < range.extent.bytes; done += block_bytes) {
        const std::span bytes(block.data(), std::min(block_bytes, range.extent.bytes - done));
        try {
          reader->file.read(array, range.dataset_offset + done, bytes);
        } catch (const Damaged&) {
          read_error_ = std::current_exception();
        }
        transfer_block(transport_, Direction::send, receiver, bytes);
      }
    }
  }

  void rethrow_read_error() const {
    if (read_error_) std::rethrow_exception(read_error_);
  }

 private:
  struct Send {
    int receiver;
    FileReader* reader;
    std::string array;
    StoredRange range;
  };

  void plan_sends(FileReader& reader, int receiver, const Requests& requests) {
    for (std::int64_t i = 0; i < std::ssize(requests); ++i) {
      const auto& [array, wanted] = requests[i];
      for (const StoredRange& range : reader.find(array, wanted)) {
        // A dataset without runs is in every rank's file, and only the first of those serves it.
        if (reader.header.part > 0 && reader.header.datasets.at(array).runs.empty()) break;
        sends_.push_back({.receiver = receiver, .reader = &reader, .array = array, .range = range});
        announcements_.push_back({.receiver = receiver, .request = i, .extent = range.extent});
      }
    }
  }

  Transport& transport_;
  std::vector<std::unique_ptr<FileReader>> readers_;
  std::vector<Send> sends_;
  std::vector<Announcement> announcements_;
  std::exception_ptr read_error_;
};

}  // namespace

void forward_missing_segments(Transport& transport, HostStaging& staging,
                              const std::vector<Segment>& missing,
                              const std::map<int, std::string>& assigned) {
  Requests mine;
  mine.reserve(missing.size());
  for (const Segment& segment : missing) mine.emplace_back(segment.path, segment.extent);
  std::vector<Requests> requests(transport.size());
  detail::gather_serialized(transport, mine,
                            [&](int rank, Requests theirs) { requests[rank] = std::move(theirs); });
  if (std::ranges::all_of(requests, [](const Requests& some) { return some.empty(); })) return;

  FileServer server(transport);
  run_or_fail_all(transport, failure_policy, [&] {
    for (const auto& [part, path] : assigned) server.add_file(path, requests);
  });
  std::vector<std::int64_t> received(missing.size());
  // Senders take turns, so that none waits for a rank that is itself sending.
  const auto take_turn = [&](int sender, const std::vector<Announcement>& announcements) {
    if (sender == transport.rank()) server.send_all();
    for (const auto& [receiver, request, extent] : announcements) {
      if (receiver != transport.rank()) continue;
      receive_segment(transport, staging, sender, missing[request].subrange(extent));
      received[request] += extent.bytes;
    }
  };
  detail::gather_serialized(transport, server.announcements(), take_turn);
  run_or_fail_all(transport, failure_policy, [&] {
    server.rethrow_read_error();
    for (std::size_t i = 0; i < missing.size(); ++i) {
      if (received[i] != missing[i].extent.bytes)
        throw Damaged("no file has all of " + missing[i].path);
    }
  });
}

}  // namespace fusedstep::checkpoint
