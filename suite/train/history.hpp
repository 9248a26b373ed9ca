#pragma once

#include <cstdint>

#include <fusedstep/suite/train/curves.hpp>

namespace fusedstep::suite {

/// Sums over steps of a training.
struct Totals {
  double steps = 0, samples = 0, skipped = 0;
  double seconds = 0;  ///< The time of the slowest rank.
  PhaseTimes phases;   ///< The phases of the rank that waited least.
  double wire_bytes = 0, encoded_bytes = 0;
  /// Each launch's `encoded_bytes` times its overlap share, so that launches count by their bytes.
  double overlapped_bytes = 0;

  Totals operator+(const Totals& later) const;
};

/// What a training's report needs from its earlier launches. It is stored with each checkpoint.
struct TrainingHistory {
  Curves curves;
  Totals totals = {};
  /// Each launch has an entry with its first step, its ranks, threads and device, any slowed rank,
  /// and any searches that it made.
  boost::json::array launches = {};
  /// The count of the same name in `DivergenceCheck`.
  std::int64_t consecutive_skips = 0;

  boost::json::object to_json() const;
  /// Reads what `to_json` wrote. Throws `std::invalid_argument` for anything else.
  void restore(const results::Node& stored);
};

/// Sets the metrics that follow from the totals, for a model of `model_values` weights.
void add_metrics(const Totals& totals, std::int64_t model_values, results::CaseResult& result);

}  // namespace fusedstep::suite
