// There are three rounds. Each rank requests the ranges that it misses. Each rank then announces
// which of the requested ranges its files hold. Lastly the senders take turns to send them.
#include <exception>
#include <memory>
#include <utility>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/forwarding.hpp>
#include <fusedstep/suite/checkpoint/transfer.hpp>

namespace fusedstep::checkpoint {
namespace {

/// The paths and ranges of the segments that one rank misses.
using Requests = std::vector<std::pair<std::string, Extent>>;

/// Tells a rank that it will be sent a range.
struct Announcement {
  std::int64_t receiver;
  std::int64_t request;  ///< A position in the receiver's `Requests`.
  Extent extent;
};

/// A part of an announced range, and where it lies in a message.
struct MessagePart {
  std::size_t announcement;
  Extent extent;
  std::span<std::byte> bytes;
};

/// Cuts and joins one sender's ranges into messages of at most `block_bytes`, so that small arrays
/// travel together. It calls `use(receiver, parts, message)` for each. The sender and its receivers
/// all do this, and so agree on the messages.
template <class Use>
void for_each_message(const std::vector<Announcement>& announcements, const Use& use) {
  std::vector<std::byte> buffer(announcements.empty() ? 0 : block_bytes);
  std::vector<MessagePart> parts;
  std::int64_t receiver = 0;
  std::int64_t filled = 0;
  const auto finish_message = [&] {
    if (filled > 0) use(static_cast<int>(receiver), parts, std::span(buffer).first(filled));
    parts.clear();
    filled = 0;
  };
  for (std::size_t i = 0; i < announcements.size(); ++i) {
    if (announcements[i].receiver != receiver) finish_message();
    receiver = announcements[i].receiver;
    for_each_block(announcements[i].extent, block_bytes, [&](Extent part) {
      if (filled + part.bytes > block_bytes) finish_message();
      parts.push_back({.announcement = i,
                       .extent = part,
                       .bytes = std::span(buffer).subspan(filled, part.bytes)});
      filled += part.bytes;
    });
  }
  finish_message();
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
    for_each_message(announcements_, [&](int receiver, std::span<const MessagePart> parts,
                                         std::span<std::byte> message) {
      try {
        for (const MessagePart& part : parts) {
          const auto& [reader, range] = sources_[part.announcement];
          std::ranges::copy(reader->read(range, part.extent), part.bytes.begin());
        }
      } catch (const Damaged&) {
        read_error_ = std::current_exception();
      }
      transfer_block(transport_, Direction::send, receiver, message);
    });
  }

  void rethrow_read_error() const {
    if (read_error_) std::rethrow_exception(read_error_);
  }

 private:
  void plan_sends(FileReader& reader, int receiver, const Requests& requests) {
    const Header& header = reader.header();
    std::size_t next_row = 0;
    for (std::int64_t i = 0; i < std::ssize(requests); ++i) {
      const auto& [path, wanted] = requests[i];
      const std::size_t row = header.arrays.find(path, next_row);
      if (row == ArrayIndex::absent) continue;
      next_row = row + 1;
      // An array without runs is in every rank's file, and only the first of those serves it.
      if (header.part > 0 && header.arrays.runs(row).empty()) continue;
      reader.for_each_range(row, wanted, [&](const StoredRange& range) {
        sources_.emplace_back(&reader, range);
        announcements_.push_back({.receiver = receiver, .request = i, .extent = range.extent});
      });
    }
  }

  Transport& transport_;
  std::vector<std::unique_ptr<FileReader>> readers_;
  std::vector<Announcement> announcements_;
  std::vector<std::pair<FileReader*, StoredRange>> sources_;  ///< One for each announcement.
  std::exception_ptr read_error_;
};

}  // namespace

void forward_missing_segments(Transport& transport, const StateLayout& layout,
                              const std::vector<Segment>& missing,
                              const std::map<int, std::string>& assigned) {
  Requests mine;
  mine.reserve(missing.size());
  for (const Segment& segment : missing)
    mine.emplace_back(layout.arrays().path(segment.array), segment.extent);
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
    if (sender == transport.rank()) {
      server.send_all();
      return;
    }
    for_each_message(announcements, [&](int receiver, std::span<const MessagePart> parts,
                                        std::span<std::byte> message) {
      if (receiver != transport.rank()) return;
      transfer_block(transport, Direction::receive, sender, message);
      for (const MessagePart& part : parts) {
        const std::int64_t request = announcements[part.announcement].request;
        missing[request].subrange(part.extent).store(layout.state().executor, part.bytes);
        received[request] += part.extent.bytes;
      }
    });
  };
  detail::gather_serialized(transport, server.announcements(), take_turn);
  run_or_fail_all(transport, failure_policy, [&] {
    server.rethrow_read_error();
    for (std::size_t i = 0; i < missing.size(); ++i) {
      if (received[i] != missing[i].extent.bytes)
        throw Damaged("no file has all of " + mine[i].first);
    }
  });
}

}  // namespace fusedstep::checkpoint
