#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/cases/update_options.hpp>

namespace fusedstep::suite {

/// Whether a model's tensors lie together in one aligned arena, or each in its own allocation.
enum class TensorLayout : std::uint8_t { arena, separate };

/// The options of `optim`, which checks and times one optimizer step.
struct OptimOptions {
  std::string model = default_model;
  UpdateOptions update = {};
  bool guard = false;
  TensorLayout layout = TensorLayout::arena;
};

OptionTable option_table(OptimOptions& options);
Validated<OptimOptions> validate(OptimOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
