#pragma once

#include <exception>
#include <functional>
#include <string>

#include <fusedstep/comm/transport.hpp>

namespace fusedstep::detail {

/// An exception in a form that can be sent to other ranks.
struct RankFailure {
  int kind = 0;  ///< Whatever `FailurePolicy::raise` needs to choose a type, such as an exit code.
  std::string message = {};
  int rank = 0;  ///< Where it was thrown.

  /// Returns the message, after "rank 3: " or the like unless it is rank 0's.
  std::string located_message() const {
    return RankText{.rank = rank, .text = {}}.where() + message;
  }
};

/// Says which exceptions a layer throws when one of its ranks fails.
struct FailurePolicy {
  /// Gives an exception its kind and message, on the rank that threw it.
  RankFailure (*describe)(const std::exception& error);
  /// Throws, on every rank. `first` is the failure of the lowest rank that had one, and `own` is
  /// this rank's exception or null.
  void (*raise)(const RankFailure& first, const std::exception_ptr& own);
};

/// Collective. Runs `work`, and has all ranks throw if it throws on any. The work must not leave
/// another rank waiting for this one when it fails.
void run_or_fail_all(Transport& transport, const FailurePolicy& policy,
                     const std::function<void()>& work);

}  // namespace fusedstep::detail
