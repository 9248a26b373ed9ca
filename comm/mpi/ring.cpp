#include <algorithm>
#include <atomic>
#include <cstring>
#include <stdexcept>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <fusedstep/comm/mpi/ring.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

static_assert(std::atomic_ref<std::int64_t>::is_always_lock_free);

/// A header precedes each message, so that ranks that are out of step get an error and not wrong
/// bytes.
struct RingHeader {
  std::int64_t channel, bytes;
};

/// A message of up to this many bytes lies in the cache line of its header, which saves the reader
/// a cache miss.
constexpr std::int64_t longest_inline = Ring::line - sizeof(RingHeader);

/// A reader copies whatever it could lend beyond this many messages, so that it allocates nothing.
constexpr std::size_t max_loans = 64;

/// Copies bytes to `to`, which is aligned to a cache line. Non-temporal stores pay on processors
/// that are slow to take a line back from the reader's cache, as between the dies of an AMD EPYC.
void write_to_ring(std::byte* to, const std::byte* from, std::int64_t bytes,
                   [[maybe_unused]] bool streaming_stores) {
  std::int64_t done = 0;
#if defined(__x86_64__)
  if (streaming_stores) {
    for (; done < bytes / Ring::line * Ring::line; done += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
    }
    _mm_sfence();
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

RingEnd::RingEnd(const Ring& ring, OpenMessages& open) : ring_(ring), open_(&open) {
  queue_.reserve(256);
}

void RingEnd::post(const RingMessage& message) {
  if (2 * next_ >= queue_.size()) {
    queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(next_));
    next_ = 0;
  }
  queue_.push_back(message);
  ++(*open_)[message.channel];
}

void RingEnd::list_open(int channel, std::vector<int>& peers) const {
  for (std::size_t i = next_; i < queue_.size(); ++i) {
    if (queue_[i].channel == channel) peers.push_back(queue_[i].rest.peer);
  }
}

void RingEnd::pass_header(RingMessage& message) {
  message.begun = true;
  position_ += Ring::line;
  const std::int64_t before_end = -position_ & (ring_.capacity - 1);
  if (ring_.can_lend(message.rest.bytes) && message.rest.bytes > before_end)
    position_ += before_end;
  if (message.rest.bytes > longest_inline) return;
  message.rest.bytes = 0;
  pass_bytes(message, 0);
}

std::int64_t RingEnd::next_burst(const RingMessage& message, std::int64_t limit) const {
  const std::int64_t before_end = ring_.capacity - (position_ & (ring_.capacity - 1));
  return std::min({message.rest.bytes, message.burst, limit - position_, before_end});
}

void RingEnd::pass_bytes(RingMessage& message, std::int64_t bytes) {
  message.rest.data += bytes;
  message.rest.bytes -= bytes;
  position_ += (bytes + Ring::line - 1) / Ring::line * Ring::line;
  if (message.rest.bytes == 0) --(*open_)[queue_[next_++].channel];
}

bool RingWriter::can_stream() {
#if defined(__x86_64__)
  return true;
#else
  return false;
#endif
}

bool RingWriter::has_room() {
  if (position_ >= limit_)
    limit_ = std::atomic_ref(ring_.freed()).load(std::memory_order_acquire) + ring_.capacity;
  return position_ < limit_;
}

void RingWriter::progress() {
  for (RingMessage* message = oldest(); message != nullptr && has_room(); message = oldest()) {
    const Message& rest = message->rest;
    if (!message->begun) {
      const RingHeader header{.channel = message->channel, .bytes = rest.bytes};
      std::memcpy(ring_.at(position_), &header, sizeof(header));
      if (rest.bytes <= longest_inline)
        std::memcpy(ring_.at(position_) + sizeof(header), rest.data, rest.bytes);
      pass_header(*message);
    }
    if (const std::int64_t bytes = next_burst(*message, limit_); bytes > 0) {
      write_to_ring(ring_.at(position_), rest.data, bytes, message->streaming_stores);
      pass_bytes(*message, bytes);
    }
    std::atomic_ref(ring_.written()).store(position_, std::memory_order_release);
  }
}

RingReader::RingReader(const Ring& ring, OpenMessages& open) : RingEnd(ring, open) {
  loans_.reserve(max_loans);
}

bool RingReader::has_arrived(std::int64_t bytes) {
  if (limit_ - position_ < bytes)
    limit_ = std::atomic_ref(ring_.written()).load(std::memory_order_acquire);
  return limit_ - position_ >= bytes;
}

void RingReader::progress() {
  for (RingMessage* message = oldest(); message != nullptr; message = oldest()) {
    const bool lends = message->begun && message->location != nullptr;
    if (!has_arrived(lends ? message->rest.bytes : 1)) {
      recall_loan_if_full();
      return;
    }
    if (!message->begun) read_header(*message);
    if (lends) {
      *message->location = ring_.at(position_);
      loans_.push_back({.message = *message, .position = position_});
      pass_bytes(*message, message->rest.bytes);
    } else if (const std::int64_t bytes = next_burst(*message, limit_);
               bytes > 0 && message->location == nullptr) {
      std::memcpy(message->rest.data, ring_.at(position_), bytes);
      pass_bytes(*message, bytes);
    }
    publish();
  }
}

void RingReader::read_header(RingMessage& message) {
  const Message& due = message.rest;
  RingHeader header{};
  std::memcpy(&header, ring_.at(position_), sizeof(header));
  if (header.channel != message.channel || header.bytes != due.bytes) {
    throw std::runtime_error(concat("rank ", due.peer, " is in another call: it sent ",
                                    header.bytes, " bytes on channel ", header.channel, ", where ",
                                    due.bytes, " on channel ", message.channel, " were due"));
  }
  if (due.bytes <= longest_inline)
    std::memcpy(due.data, ring_.at(position_) + sizeof(header), due.bytes);
  if (!ring_.can_lend(due.bytes) || loans_.size() == max_loans) message.location = nullptr;
  pass_header(message);
}

void RingReader::recall_loan_if_full() {
  if (loans_.empty() || limit_ - loans_.front().position < ring_.capacity) return;
  const auto& [message, position] = loans_.front();
  std::memcpy(message.rest.data, ring_.at(position), message.rest.bytes);
  *message.location = message.rest.data;
  loans_.erase(loans_.begin());
  publish();
}

void RingReader::release(int channel) {
  if (std::erase_if(loans_, [&](const Loan& loan) { return loan.message.channel == channel; }) > 0)
    publish();
}

void RingReader::publish() const {
  std::atomic_ref(ring_.freed())
      .store(loans_.empty() ? position_ : loans_.front().position, std::memory_order_release);
}

}  // namespace fusedstep::detail
