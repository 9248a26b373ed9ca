#pragma once

#include <optional>
#include <string>

#include <fusedstep/suite/cases/exchange_options.hpp>
#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/cases/update_options.hpp>

namespace fusedstep::suite {

/// The name of the option that makes the command try every codec.
inline constexpr const char* grads_option_name = "grads";

/// The options of `step`, which checks and times an exchange and then an update.
struct StepCaseOptions {
  /// Validation unsets it if `grads` is given, whose files have the shapes.
  std::optional<std::string> model = default_model;
  UpdateOptions update = {};
  ExchangeOptions exchange = {};
  std::optional<std::string> grads = {};
};

OptionTable option_table(StepCaseOptions& options);
Validated<StepCaseOptions> validate(StepCaseOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
