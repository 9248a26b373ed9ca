#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fusedstep/results/report.hpp>

// Works out from a case's `params` what it computes, so that cases with different ids can be
// matched. The option tables of suite/cases cannot be linked here, so computation.cpp has a table
// of its own, and ctest/suite/computation_test.cpp holds the two together.
namespace fusedstep::results {

/// What a member of a case's `params` decides.
enum class ParamRole : std::uint8_t {
  result,       ///< It can change the digest, like `lr`.
  speed,        ///< It changes only how the work is done, like `ranks` or `bucket_splits`.
  rate_search,  ///< It steers the search for a learning rate.
  /// Another member records what it came to. For example, `steps` stands for `epochs`, and
  /// `data_digest` for the path in `data`.
  superseded
};

/// Returns the role of a parameter, or nothing if this build does not know it. An unknown parameter
/// is taken to change the result.
/// @param name The key in `params`.
std::optional<ParamRole> role_of_param(std::string_view name);

/// What a case computes, and how. A default that is spelled out and the same default left out give
/// equal values.
struct Computation {
  /// A hash of the kind of case and of all that decides its digest, apart from the members below,
  /// the seed and the model's weights. It is 0 if the case is of no kind that can be matched.
  std::size_t settings = 0;
  /// A hash of `settings`, `workers`, `lr` and all that decides only the speed.
  std::size_t work = 0;
  /// A hash of the settings of the search that found `lr`, or 0 if the case has no such search.
  std::size_t rate_search = 0;
  double lr = 0;
  double workers = 0;  ///< It is 0 if the result does not depend on them.

  /// @return Whether the case can be matched with others by what it computes.
  bool is_known() const { return settings != 0; }
};

/// Returns what a case computes.
/// @param result A case of a report of this or an earlier release.
Computation computation_of(const CaseResult& result);

/// Returns whether two cases must have one digest, if their seeds and their models' weights are
/// equal too. One search must find one rate, so two trainings that searched alike count as the same
/// even if their rates differ.
/// @param one, other The computations of the two cases.
bool must_agree(const Computation& one, const Computation& other);

}  // namespace fusedstep::results
