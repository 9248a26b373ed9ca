#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>

namespace fusedstep::suite {

enum class Format : std::uint8_t { table, json, markdown, junit, csv, benchmark, html };

/// One file or stream that a command writes.
struct Output {
  Format format;
  std::string path;
  bool is_default = false;  ///< Whether the path is a default, which the user did not give.
};

/// The parsed arguments of a command that reads reports.
struct ResultRequest {
  std::vector<std::string> reports;  ///< Files and folders.
  /// The two sides of a comparison. For `report`, an empty `next` stands for all of `reports`.
  std::string base, next;
  std::vector<Output> outputs;

  std::string metric;  ///< The metric to follow, or empty for the time.
  results::GateOptions gate;
  bool by_host = false;
  std::string turns;           ///< A night's folder of launches in turns, or empty.
  bool list_suspects = false;  ///< Whether `compare` prints what to launch next, and no verdict.
  bool add_new_cases = false;  ///< Whether `pin` extends the baseline instead of replacing it.
  bool allow_planted = false;  ///< Whether `pin` takes reports with a planted fault or slowdown.
};

}  // namespace fusedstep::suite
