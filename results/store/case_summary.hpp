#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/results/store/computation.hpp>

namespace fusedstep::results {

inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

/// Identifies a case across reports.
struct CaseKey {
  /// The case's id without "/transport=mpi", which an id has only if the report has another
  /// transport too.
  std::string id;
  /// The parameters that change the work but are not in the id, such as "threads=2".
  std::vector<std::string> variant;

  bool operator==(const CaseKey&) const = default;
  bool operator<(const CaseKey& other) const {
    return id != other.id ? id < other.id : variant < other.variant;
  }
};

CaseKey key_of(const CaseResult& result);

/// Returns a unique name for each key: its id, and those parts of its variant that distinguish it
/// from other keys with that id.
std::vector<std::string> names_of(const std::vector<CaseKey>& keys);

/// The choice of --relative-to: whether a case's time is divided by that of its limit loop or its
/// baseline. `automatic` picks whichever of those two ratios varies less.
enum class RelativeTo : std::uint8_t { none, limit, baseline, automatic };

std::string_view to_string(RelativeTo relative_to);

/// Formats a ratio as the table of `run` does: as a speed, so that higher is better. A case that
/// takes twice as long as the other operation has "0.500x baseline" or "50.0% of limit".
/// @param time_ratio The case's time over that of its limit loop or baseline.
/// @param relative_to Which of those two it is.
std::string format_speed_ratio(double time_ratio, RelativeTo relative_to);

/// A case's value in one launch.
struct Measurement {
  double value = no_value;  ///< Positive, or NaN if it was not measured.
  double log_error = 0;     ///< The standard error of log(value).
};

/// What `compare` and `history` need to know of one case in one launch.
struct CaseSummary {
  CaseKey key;
  Status status = Status::ok;
  std::string reason = {};
  std::string digest = {};
  /// Whether the result was compared with the reference. A training has a digest even if it was
  /// not.
  bool checked = false;
  /// The seed and the digests of the model's shapes and of the data. See `InputClassifier`.
  std::string inputs = {};
  /// The digest of a model file's weights. Reports of release 0.1.0 have the file's modification
  /// time instead.
  std::string model_digest = {}, model_modified = {};
  /// The id with the digests of shapes and data in place of paths. Empty if the case reads no file.
  std::string pathless_id = {};
  std::string run_id = {};
  Computation computation = {};
  std::string seed = {};
  /// The path of the file or folder that has the weights or gradients, or else empty.
  std::string model_path = {};
  /// The batch size of a training that searched for it, or else empty. It depends on the memory.
  std::string found_batch = {};

  /// The name of the metric that is followed. It is empty if nothing was measured.
  std::string metric = {};
  std::string unit = {};
  bool lower_is_better = true;
  /// The metric itself, and a time's ratios to the limit loop and to the baseline.
  std::array<Measurement, 3> measurements = {};
  /// The name of the baseline, or empty if the report does not give one.
  std::string baseline_name = {};

  /// Returns whether `measured(relative_to)` means the same here as in another launch of the case.
  /// Ratios to two different baselines do not.
  bool is_comparable(const CaseSummary& other, RelativeTo relative_to) const {
    return relative_to != RelativeTo::baseline || baseline_name == other.baseline_name ||
           baseline_name.empty() || other.baseline_name.empty();
  }

  /// Returns one of the three measurements. The argument must not be `RelativeTo::automatic`.
  const Measurement& measured(RelativeTo relative_to) const {
    return measurements.at(static_cast<std::size_t>(relative_to));
  }
};

/// Summarises a case. If `metric` is empty, the time is followed, or the first rate of a case that
/// has no time. No other metric is followed unless it is named.
CaseSummary summarize_case(const CaseResult& result, const std::string& seed,
                           const std::string& metric);

}  // namespace fusedstep::results
