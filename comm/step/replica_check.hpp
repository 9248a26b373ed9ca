#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/step/captured_steps.hpp>

namespace fusedstep::detail {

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
/// are therefore read only after the caller has changed the inner optimizer directly, and never
/// during the capture of a graph. After a capture, the step counters are read only then too.
class ReplicaCheck {
 public:
  /// It reads its arguments in each check, so they must outlive it.
  ReplicaCheck(const Optimizer& inner, Transport& transport, const StepCounters& counters,
               const CapturedSteps& captured, const std::vector<bool>& trained)
      : inner_(inner),
        transport_(transport),
        counters_(counters),
        captured_(captured),
        trained_(trained) {}

  std::uint64_t fingerprint(const NextCall& call) const;
  /// Call this when the fingerprints have been found equal.
  void note_agreement();
  /// If the ranks differ, all throw, and name the value. It is collective, and waits for the
  /// device.
  void require_same(const NextCall& call);
  /// Does the same for the weights, or for their masters where they have them.
  void require_same_weights() const;

 private:
  /// Calls `use(label, value)` for each value that the host knows without asking the device.
  template <class Use>
  void each_host_value(const NextCall& call, const Use& use) const;
  /// Does the same for each value that must be read from the device.
  template <class Use>
  void each_device_value(const Use& use) const;

  const Optimizer& inner_;
  Transport& transport_;
  const StepCounters& counters_;
  const CapturedSteps& captured_;
  const std::vector<bool>& trained_;
  std::int64_t changes_compared_ = 0;
};

}  // namespace fusedstep::detail
