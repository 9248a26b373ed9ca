#pragma once

#include <fusedstep/suite/cli/command_line.hpp>

namespace fusedstep::suite {

/// The job of a command that computes, with the knobs of `--profile`. Building it is collective.
class ProfiledJob {
 public:
  ProfiledJob(const Ranks& ranks, const CommandLine& line);

  const Job& get() const { return profiled_; }

 private:
  /// This job owns the launcher, and decides which settings of the profile can apply.
  Job unprofiled_;
  Job profiled_;
};

}  // namespace fusedstep::suite
