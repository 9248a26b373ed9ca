#pragma once

#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/launch/launcher.hpp>

namespace fusedstep::suite {

/// A hidden folder beside a sweep's report, where rank 0 of a launch can write too. While it
/// lives, no other sweep can have that report.
class LaunchFolder {
 public:
  explicit LaunchFolder(const std::string& out);
  ~LaunchFolder();
  LaunchFolder(const LaunchFolder&) = delete;
  LaunchFolder& operator=(const LaunchFolder&) = delete;

  /// Returns a path that no launch has had, not even one that has outlived a killed sweep.
  std::string fresh_name();

 private:
  std::optional<results::ScratchPath> folder_;
  std::optional<checkpoint::FileDescriptor> lock_;
  int launches_ = 0;
};

/// What one launch has reported.
struct Launched {
  /// If the launch left no report, this has only the status `failed` and a reason.
  results::CaseResult result;
  boost::json::object context = {};
};

/// Runs a command that reports one case. A launch that does not end well has failed, whatever it
/// reported, unless that was a wrong result. Returns nothing if a stop signal has cut it short.
std::optional<Launched> launch_case(const Launcher& launcher, Command command, LaunchFolder& folder,
                                    double timeout);

}  // namespace fusedstep::suite
