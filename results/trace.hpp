#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json.hpp>

// A trace is the digest of each tensor after each step of a training.
namespace fusedstep::results {

inline constexpr std::string_view trace_schema = "fusedstep-trace/1";

/// What a resumed training checks to recognise its own trace.
struct TraceResumption {
  std::int64_t step = 0;  ///< The checkpoint's step.
  /// The settings in which the trace must agree with the training, where both have them.
  std::vector<std::string> fixed_settings = {};
  /// The trace's line for that step must have one of these lists of digests.
  std::vector<std::vector<std::string>> digests = {};
};

/// Writes a trace one line at a time, so that a training that is killed leaves all its steps so
/// far.
class TraceWriter {
 public:
  /// Starts the file anew, unless the training is `resumed` and the file holds something. Its lines
  /// before the checkpoint's step then stay. Throws `std::invalid_argument`, and changes nothing,
  /// if it is damaged, is another training's, or does not reach the checkpoint.
  TraceWriter(std::string path, const json::object& settings,
              const std::vector<std::string>& tensors,
              const std::optional<TraceResumption>& resumed = {});

  void add(std::int64_t step, const std::vector<std::string>& digests);
  /// Returns once the lines so far are on the disk.
  void sync();

 private:
  struct CloseFile {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };

  void write(const json::object& line);
  void require(bool written) const;

  std::string path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

struct TraceComparison {
  bool same;
  std::string text;  ///< The comparison in words.
  json::object findings;
};

/// Finds the first step and tensor at which two traces differ. Throws `std::invalid_argument` for a
/// file that is no trace, and for two that cannot be compared.
TraceComparison compare_traces(const std::string& first, const std::string& second);

}  // namespace fusedstep::results
