#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <fusedstep/suite/bench/update_config.hpp>
#include <fusedstep/suite/cases/option_table.hpp>

namespace fusedstep::suite {

/// The options of an optimizer, which most kinds of case and the files of `replay` have.
struct UpdateOptions {
  std::string optimizer = "adamw";
  RuleOptions rule = {};
  std::optional<DataType> dtype = {};
  std::optional<double> clip_norm = {}, grad_scale = {};
  std::optional<bool> dynamic_scale = {};
  std::optional<DataType> copy = {};

  /// Returns `dtype`, or else the type of weights that goes with the type of the state.
  DataType weights_type() const;
  /// Returns the library's options for clipping and loss scaling, not yet checked.
  StepOptions step_options(std::uint64_t seed) const;
};

// A kind of case lists those of these rows that it takes.
Option optimizer_option(UpdateOptions& options);
/// Returns the rows of the hyperparameters, such as `lr`.
OptionTable hyperparameter_table(UpdateOptions& options);
/// Returns the rows of `dtype` and `state`.
OptionTable storage_table(UpdateOptions& options);
/// Returns the rows for clipping and loss scaling.
OptionTable scaling_table(UpdateOptions& options);
/// Returns all rows but that of `optimizer`.
OptionTable update_table(UpdateOptions& options);

/// Returns the row of `--guard`, which the update has in `optim` and the exchange elsewhere.
Option guard_option(bool* member);

/// Checks the options, and brings them into canonical form. Throws `std::invalid_argument`.
UpdateConfig validate_update(UpdateOptions& options, std::uint64_t seed);

}  // namespace fusedstep::suite
