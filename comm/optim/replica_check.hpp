#pragma once

#include <cstdint>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::detail {

/// What one rank is about to do. With the inner optimizer's settings and counters, it must be the
/// same on all ranks, or their weights would part.
struct Intent {
  enum class Call : std::uint8_t { build, step, finish };

  Call call;
  const Position& position;
  bool has_mean_due;
  const std::vector<bool>& wanted;  ///< By tensor: whether it is neither frozen nor left alone.
  std::int64_t lone_samples = 0;    ///< Of a step that each rank takes by itself.
};

/// Finds out whether the ranks are about to do the same. Each step sends a `fingerprint` with its
/// sample counts, and only if those differ do the ranks compare value by value.
///
/// Step counts and a dynamic scale live on the device, where equal steps keep them equal. They are
/// therefore read only after the caller has changed the optimizer directly.
class ReplicaCheck {
 public:
  /// Both must outlive it.
  ReplicaCheck(const Optimizer& inner, Transport& transport)
      : inner_(inner), transport_(transport) {}

  std::uint64_t fingerprint(const Intent& intent) const;
  /// Call this when the fingerprints have been found equal.
  void note_agreement() { changes_compared_ = inner_.direct_changes(); }
  /// Collective, and waits for the device. If the ranks differ, all refuse, and name the value.
  void require_same(const Intent& intent);
  /// The same for the weights and their masters.
  void require_same_weights() const;

 private:
  const Optimizer& inner_;
  Transport& transport_;
  std::int64_t changes_compared_ = 0;
};

}  // namespace fusedstep::detail
