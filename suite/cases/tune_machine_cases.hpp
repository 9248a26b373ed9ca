#pragma once

#include <cstdint>

#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cases/optim_case.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>

namespace fusedstep::suite {

/// How many trials a search for a machine's best settings takes.
struct TrialCounts {
  std::int64_t rounds = tune::SettingsOptions().rounds;
  std::int64_t pairs = tune::SettingsOptions().pairs;
};

/// The options of `tune kernel`, which tunes the work of an `optim` case.
struct TuneKernelOptions {
  OptimOptions work = {.model = "resnet50"};
  TrialCounts trials = {};
};

OptionTable option_table(TuneKernelOptions& options);
Validated<TuneKernelOptions> validate(TuneKernelOptions options, const JobFacts& job);

/// The options of `tune comm`, which tunes the work of a `comm` case.
struct TuneCommOptions {
  CommOptions work = {};
  TrialCounts trials = {};
};

OptionTable option_table(TuneCommOptions& options);
Validated<TuneCommOptions> validate(TuneCommOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
