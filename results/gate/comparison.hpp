#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/store/launches.hpp>

// The regression gate. It compares the digests and times of two sets of launches: `base`, and the
// new side, which the code calls `next`. docs/regressions.md has the rules.
namespace fusedstep::results {

struct GateOptions {
  /// The smallest relative change that counts.
  double threshold = 0.05;
  /// The relative standard deviation of a launch that is assumed where there are too few launches
  /// to measure it.
  double noise = 0.09;
  RelativeTo relative_to = RelativeTo::none;
  bool allow_failed = false;
  bool allow_missing = false;
  bool allow_unchecked = false;
  /// The slowdown that fails even where launches in turns show that the machine is to blame.
  double machine_threshold = 1;
  /// Whether sides without a common case are compared, and not taken for a mistake in a path.
  bool allow_disjoint = false;
};

/// The outcome for one case, ordered from the worst to the best. Outputs call it the verdict.
enum class GateOutcome : std::uint8_t {
  changed_bits,
  slower,
  failed,
  missing,
  unchecked,
  machine,  ///< The case is slower, but so is the program that made the baseline.
  inconclusive,
  faster,
  added,  ///< Outputs call this "new".
  same
};

std::string_view to_string(GateOutcome outcome);

/// How a case's metric, or its ratio to the limit loop or baseline, differs between the sides.
struct MetricChange {
  std::string metric, unit;
  RelativeTo relative_to;
  double base, next;  ///< The trimmed geometric mean of each side.
  double low, high;   ///< The confidence interval of next / base.
  std::size_t base_launches, next_launches;
  double noise;  ///< The relative standard deviation of a launch.
  bool noise_is_assumed;
  /// How many launches a side would decide an inconclusive case. It is 0 for other outcomes, and if
  /// more launches would not help.
  std::size_t launches_needed = 0;
  /// The smallest ratio that any number of launches could detect, given how much the base's runs
  /// differ.
  double min_detectable_ratio = 1;
};

/// What launches in turns with the program that made the baseline have shown. See retest.hpp.
struct Retest {
  enum class Cause : std::uint8_t { code, machine, noise, undecided };

  Cause cause;
  std::size_t rounds;      ///< A round is one launch of each program.
  RelativeTo relative_to;  ///< The measure that `ratio` is of.
  /// How many times worse tonight's program is than the kept one, and the test's bounds on that.
  double ratio, low, high;
  bool identical;  ///< Whether the two programs and their arguments are the same.
  /// For `Cause::machine`, how many times worse both programs are than the baseline.
  double machine_ratio = 1;
};

/// The comparison of one case.
struct CaseComparison {
  std::string name;
  GateOutcome outcome = GateOutcome::same;
  bool passes = true;
  std::optional<MetricChange> change = {};  ///< Unset unless both sides measured the same metric.
  std::vector<std::string> notes = {};
  bool digests_compared = false;  ///< Whether a new digest was compared with one of the base.
  /// Whether the sides ran on other ranks, threads, devices or transports, so that only their bits
  /// count.
  bool is_bits_only = false;
  /// Every outcome that applies to the case and is not allowed. `outcome` is the worst of them.
  std::vector<GateOutcome> failing_outcomes = {};
  std::optional<Retest> retest = {};
};

struct Comparison {
  GateOptions options;
  std::size_t base_launches = 0, next_launches = 0;
  std::vector<CaseComparison> cases = {};
  std::vector<ContextDifference> differences = {};
  /// The new reports whose run did not reach its end.
  std::vector<std::string> unfinished = {};
  /// How many inconclusive cases would be much less noisy with --relative-to auto.
  std::size_t steadier_as_ratios = 0;
  /// The reports of each side that have a planted fault or slowdown.
  PlantedReports planted_in_base = {}, planted_in_next = {};
  /// Whether the new side is a night that has no baseline, and was only searched for faults.
  bool first_night = false;
  /// Sentences on how far the verdict can be trusted.
  std::vector<std::string> remarks = {};

  std::size_t count(GateOutcome outcome) const;
  /// Returns how many cases had their digests compared with the base.
  std::size_t digests_compared() const;
  /// Returns how many of those have the base's bits.
  std::size_t digests_agreed() const;
  /// Whether any digest or measurement was compared. Without one, no option makes the gate pass.
  bool has_evidence() const;
  /// Returns 1 for changed bits, else 3 for a slower case, else 5 if only the machine fails, else 4
  /// for any other failure, else 0.
  int exit_code() const;
};

/// Compares each case of the two sides. Throws `std::invalid_argument` if they have no
/// computation in common, unless a new run did not finish.
Comparison compare(const std::vector<Launch>& base, const std::vector<Launch>& next,
                   const GateOptions& options);

}  // namespace fusedstep::results
