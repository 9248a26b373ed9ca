#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/comm/run/guard.hpp>
#include <fusedstep/kernels/core/device.hpp>

namespace fusedstep::detail {

/// What a rank tells all others about one call of a sum.
struct CallHeader {
  std::int64_t samples = 0;
  std::uint64_t left_out = 0;     ///< A hash of the tensors that the rank leaves out.
  std::uint64_t fingerprint = 0;  ///< A hash of what the caller needs to be the same on all ranks.
  std::uint32_t collective = 0;   ///< The collective's number among those of the transport.
  Range range = Range::safe;
  bool is_captured = false;  ///< Whether the rank captures the call in a graph.
};

static_assert(sizeof(CallHeader) <= Routes::header_bytes);

/// What the headers of all ranks say together.
struct CallSummary {
  std::int64_t samples = 0;
  Range range = Range::safe;
  int odd_rank = 0;  ///< The first rank that leaves out other tensors than rank 0, or 0.
  bool fingerprints_differ = false;

  bool ranks_differ() const { return odd_rank > 0 || fingerprints_differ; }
};

/// Carries each call's headers between the hosts. The transport must outlive it.
class CallHeaders {
 public:
  static constexpr int channel = 12;

  explicit CallHeaders(Transport& transport);

  /// Returns this rank's header, which must not change while it travels.
  CallHeader& own() { return headers_[rank_]; }

  /// Sends the headers as messages of their own.
  void start();
  /// Returns whether all headers have arrived. If `waits` is set, it returns only then.
  bool end(bool waits);

  /// In place of `start`, appends the headers to other messages in host memory, one to and one from
  /// each other rank. Call `detach` when those have arrived.
  void attach(std::span<Message> sends, std::span<Message> receives);
  void detach();

  /// Throws `std::runtime_error` if a rank is in a call of another collective, or if only some
  /// ranks capture the call.
  CallSummary summary() const;

 private:
  Executor host_ = any_host_executor();
  Transport& transport_;
  int rank_;
  std::vector<CallHeader> headers_;  ///< One for each rank.
  std::vector<Message> sends_, receives_;
  std::vector<const std::byte*> attached_;  ///< Where each rank's attached header arrives.
};

}  // namespace fusedstep::detail
