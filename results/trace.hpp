#pragma once

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json.hpp>

// A trace is the digest of each tensor after each step of a training.
namespace fusedstep::results {

inline constexpr std::string_view trace_schema = "fusedstep-trace/1";

/// Writes a line at a time, so that a training that is killed leaves what it had.
class TraceWriter {
 public:
  /// If the file is a trace of these tensors that reaches up to `first_step`, its earlier steps
  /// stay.
  TraceWriter(std::string path, const json::object& settings,
              const std::vector<std::string>& tensors, std::int64_t first_step = 0);

  void add(std::int64_t step, const std::vector<std::string>& digests);

 private:
  void write(const json::object& line);

  std::string path_;
  std::ofstream file_;
};

struct TraceComparison {
  bool same;
  std::string text;  ///< For people.
  json::object findings;
};

/// Finds the first step and tensor at which two traces part. Throws `std::invalid_argument` for a
/// file that is no trace, and for two that cannot be compared.
TraceComparison compare_traces(const std::string& first, const std::string& second);

}  // namespace fusedstep::results
