#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <fusedstep/comm/run/call_headers.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/region.hpp>

namespace fusedstep::detail {

CallHeaders::CallHeaders(Transport& transport)
    : transport_(transport),
      rank_(transport.rank()),
      headers_(transport.size()),
      attached_(transport.size()) {
  list_all_to_all(transport, reinterpret_cast<std::byte*>(headers_.data()), sizeof(CallHeader),
                  sends_, receives_);
}

void CallHeaders::start() {
  if (!sends_.empty()) transport_.start(host_, channel, sends_, receives_);
}

bool CallHeaders::end(bool waits) {
  if (sends_.empty()) return true;
  const Region region(regions::wait);
  if (!waits && !transport_.ready(channel)) return false;
  transport_.finish(host_, channel);
  return true;
}

void CallHeaders::attach(std::span<Message> sends, std::span<Message> receives) {
  for (Message& message : sends) {
    std::memcpy(message.data + message.bytes, &own(), sizeof(CallHeader));
    message.bytes += sizeof(CallHeader);
  }
  for (Message& message : receives) {
    attached_[message.peer] = message.data + message.bytes;
    message.bytes += sizeof(CallHeader);
  }
}

void CallHeaders::detach() {
  for (int rank = 0; rank < std::ssize(headers_); ++rank) {
    if (rank != rank_) std::memcpy(&headers_[rank], attached_[rank], sizeof(CallHeader));
  }
}

CallSummary CallHeaders::summary() const {
  CallSummary all;
  const CallHeader& first = headers_.front();
  for (int rank = 0; rank < std::ssize(headers_); ++rank) {
    const CallHeader& header = headers_[rank];
    if (header.collective != first.collective) {
      throw std::runtime_error(concat("ranks 0 and ", rank,
                                      " are in calls of different collectives; all ranks must "
                                      "make their calls in one order"));
    }
    if (header.is_captured != first.is_captured) {
      throw std::runtime_error(concat("only one of ranks 0 and ", rank,
                                      " captures this call in a CUDA graph; all ranks must"));
    }
    all.samples += header.samples;
    all.range = std::max(all.range, header.range);
    if (all.odd_rank == 0 && header.left_out != first.left_out) all.odd_rank = rank;
    if (header.fingerprint != first.fingerprint) all.fingerprints_differ = true;
  }
  return all;
}

}  // namespace fusedstep::detail
