#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::results {

inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();

/// What makes cases of two reports the same case.
struct CaseKey {
  /// Without transport=mpi, which a report shows only beside another transport.
  std::string id;
  /// What ids leave out, though it changes the work, such as "threads=2".
  std::vector<std::string> variant;

  bool operator==(const CaseKey&) const = default;
  bool operator<(const CaseKey& other) const {
    return id != other.id ? id < other.id : variant < other.variant;
  }
};

CaseKey key_of(const CaseResult& result);

/// Each id, with those parts of its variant that tell it from other keys of that id.
std::vector<std::string> names_of(const std::vector<CaseKey>& keys);

/// What a time is divided by. `steadier` is a wish, and stands for one of the two before it.
enum class Scale : std::uint8_t { none, limit, baseline, steadier };

std::string_view to_string(Scale scale);

struct Level {
  double value = no_value;  ///< Above 0, if there is one.
  double error = 0;         ///< The standard error of its logarithm, from the samples.
};

/// What a comparison needs of one case in one launch.
struct Reading {
  CaseKey key;
  Status status = Status::ok;
  std::string reason = {};
  std::string digest = {};
  bool checked = false;  ///< Against the reference. A training has a digest even if it was not.
  /// The seed, the model's shapes and the data. See `InputNumbers`.
  std::string inputs = {};
  /// Of a model with weights, a report has the digest, or in the first release the file's time.
  std::string model_digest = {}, model_modified = {};
  /// The id with the digests of shapes and data in place of paths. Empty if the case reads no file.
  std::string pathless_id = {};
  std::string run_id = {};

  std::string metric = {};  ///< Empty if nothing was measured.
  std::string unit = {};
  bool lower_is_better = true;
  std::array<Level, 3> levels = {};

  const Level& on(Scale scale) const { return levels.at(static_cast<std::size_t>(scale)); }
};

/// With no `metric`, it is the time, or for a case without one its first rate.
Reading reading_of(const CaseResult& result, const std::string& seed, const std::string& metric);

}  // namespace fusedstep::results
