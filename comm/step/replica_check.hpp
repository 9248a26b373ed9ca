#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// Counts what a distributed optimizer has done so far.
struct StepCounters {
  std::int64_t steps = 0, samples = 0;
  std::int64_t exchanges = 0;  ///< The steps that were not part of a local warm-up.
};

/// Describes the call that a rank is about to make.
struct NextCall {
  enum class Kind : std::uint8_t { build, step, finish, begin_step };

  Kind kind;
  bool has_pending_mean = false;
  std::int64_t own_samples = 0;  ///< The samples of a step that each rank takes by itself.
};

/// Checks that all ranks are about to make the same update, since their copies of the weights would
/// otherwise diverge. Each step sends a `fingerprint` of the call, the settings and the counters
/// with its sample counts. Only if those differ do the ranks compare value by value.
///
/// Step counts and a dynamic loss scale live on the device, where equal steps keep them equal. They
/// are therefore read only after the caller has changed the inner optimizer directly.
class ReplicaCheck {
 public:
  /// It reads its arguments in each check, so they must outlive it.
  ReplicaCheck(const Optimizer& inner, Transport& transport, const StepCounters& counters,
               const std::vector<bool>& trained)
      : inner_(inner), transport_(transport), counters_(counters), trained_(trained) {}

  std::uint64_t fingerprint(const NextCall& call) const;
  /// Call this when the fingerprints have been found equal.
  void note_agreement() { changes_compared_ = inner_.direct_changes(); }
  /// If the ranks differ, all throw, and name the value. It is collective, and waits for the
  /// device.
  void require_same(const NextCall& call);
  /// Does the same for the weights, or for their masters where they have them.
  void require_same_weights() const;

 private:
  /// Calls `use(label, value)` for each value that the host knows without asking the device.
  template <class Use>
  void each_host_value(const NextCall& call, const Use& use) const;

  const Optimizer& inner_;
  Transport& transport_;
  const StepCounters& counters_;
  const std::vector<bool>& trained_;
  std::int64_t changes_compared_ = 0;
};

}  // namespace fusedstep::detail
