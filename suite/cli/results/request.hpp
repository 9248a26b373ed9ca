#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/gate/comparison.hpp>

// The commands that read reports. They use neither MPI nor Kokkos.
namespace fusedstep::suite {

struct ResultCommand {
  std::string_view name, help, example;
};

inline constexpr std::array<ResultCommand, 6> result_commands{
    {{"compare", "The regression gate: judge new reports against a base",
      "compare baseline.json tonight/ --relative-to auto --out junit.xml"},
     {"pin", "Make reports the baseline of compare", "pin tonight/ --out baseline.json"},
     {"merge", "Join the reports of a sweep's shares", "merge shares/ --out sweep.json"},
     {"history", "Find the runs at which cases changed", "history reports/ --by-host"},
     {"report", "Write a page with findings and charts", "report reports/ --out index.html"},
     {"export", "Write reports as CSV, or as Google Benchmark's JSON",
      "export reports/ --out all.csv"}}};

enum class Format : std::uint8_t { table, json, markdown, junit, csv, benchmark, html };

struct Output {
  Format format;
  std::string path;
  bool is_default = false;  ///< Whether the path is one that the user did not give.
};

struct ResultRequest {
  std::string command;
  /// The help, if that is all that was asked for.
  std::string answer;

  std::vector<std::string> reports;
  std::string base;
  /// What is compared with the base. For `report`, the default is all of `reports`.
  std::string next;
  std::vector<Output> outputs;

  std::string metric;
  results::GateOptions gate;
  bool by_host = false;
};

/// Throws `std::invalid_argument` for bad usage.
ResultRequest parse_result_request(int argc, const char* const* argv);

}  // namespace fusedstep::suite
