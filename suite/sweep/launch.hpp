#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>

namespace fusedstep::suite {

/// A hidden folder beside a sweep's report, where rank 0 of a launch can write too. While it
/// lives, no other sweep can have that report.
class LaunchFolder {
 public:
  explicit LaunchFolder(const std::string& out);
  ~LaunchFolder();
  LaunchFolder(const LaunchFolder&) = delete;
  LaunchFolder& operator=(const LaunchFolder&) = delete;

  /// A name that no launch has had, not even one that has outlived a killed sweep.
  std::string fresh_name();

 private:
  std::filesystem::path path_;
  int lock_ = -1, launches_ = 0;
};

struct Launched {
  /// If the launch reported nothing, it is failed, and has only a reason.
  results::CaseResult result;
  boost::json::object context = {};
  /// Whether it took the case for bad input, which it can be only for the machine's sake.
  bool was_refused = false;
};

/// Runs a command that reports one case. Returns nothing if a stop signal has ended it.
std::optional<Launched> launch_case(std::vector<std::string> command, LaunchFolder& folder,
                                    double timeout);

}  // namespace fusedstep::suite
