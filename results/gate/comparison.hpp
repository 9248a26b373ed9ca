#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

namespace fusedstep::results {

struct GateOptions {
  double threshold = 0.05;
  /// Of one launch, where there are too few to measure it.
  double noise = 0.09;
  Scale scale = Scale::none;
  bool allow_failed = false;
  bool allow_missing = false;
  bool allow_unchecked = false;
};

/// From the worst.
enum class Verdict : std::uint8_t {
  changed_bits,
  slower,
  failed,
  missing,
  unchecked,
  inconclusive,
  faster,
  added,
  same
};

std::string_view to_string(Verdict verdict);

/// How a case's metric, or its ratio to a companion, differs between the sides.
struct Shift {
  std::string metric, unit;
  Scale scale;
  double base, next;
  double low, high;  ///< The interval of next / base.
  std::size_t base_launches, next_launches;
  double noise;
  bool noise_is_assumed;
  /// On each side, for a verdict, if this one is inconclusive and launches can help. Else 0.
  std::size_t launches_needed = 0;
  /// The ratio below which no change can show, since the base's runs differ that much.
  double least_visible = 1;
};

struct Judged {
  std::string name;
  Verdict verdict = Verdict::same;
  bool passes = true;
  std::optional<Shift> shift = {};
  std::vector<std::string> notes = {};
  bool bits_compared = false;
  /// Each verdict that applies to it and is not allowed. `verdict` is the worst of these.
  std::vector<Verdict> refused_as = {};
};

struct Comparison {
  GateOptions options;
  std::size_t base_launches = 0, next_launches = 0;
  std::vector<Judged> cases = {};
  std::vector<Difference> differences = {};
  /// New reports whose run did not reach its end.
  std::vector<std::string> unfinished = {};
  /// Inconclusive times whose ratio to a companion is far steadier.
  std::size_t steadier_as_ratios = 0;

  std::size_t count(Verdict verdict) const;
  /// Whether any digest or measurement was compared. Without one, no option makes the gate pass.
  bool has_evidence() const;
  /// 1 for changed bits, else 3 for a slower case, else 4 for anything else that does not pass.
  int exit_code() const;
};

/// Throws `std::invalid_argument` if the sides have no case in common, though the new runs
/// finished.
Comparison compare(const std::vector<Launch>& base, const std::vector<Launch>& next,
                   const GateOptions& options);

}  // namespace fusedstep::results
