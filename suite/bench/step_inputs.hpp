#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/bench/slices.hpp>
#include <fusedstep/suite/bench/update_config.hpp>
#include <fusedstep/suite/models/gradient_files.hpp>

namespace fusedstep::suite {

/// What an `optim`, `comm` or `step` case runs: an update, an exchange, or one after the other.
struct WorkloadConfig {
  std::shared_ptr<const Model> model;
  std::optional<ExchangeConfig> exchange = {};
  std::optional<UpdateConfig> update = {};
  /// The files that the gradients are read from. Without them, gradients come from the seed.
  std::shared_ptr<const GradientFiles> gradients = {};

  bool is_native() const { return exchange && exchange->native; }
};

/// Returns a slice of the initial weights: those in the model's files, or else random ones.
reference::Values initial_weights(const Model& model, std::uint64_t seed, const Slice& slice);

/// The values that the kernels and the reference both start from.
class StepInputs {
 public:
  StepInputs(const WorkloadConfig& config, std::uint64_t seed) : config_(config), seed_(seed) {}

  reference::Values weights(const Slice& slice) const {
    return initial_weights(*config_.model, seed_, slice);
  }
  /// Returns a slice of a worker's gradient. Files that have too few steps are read again in a
  /// cycle.
  reference::Values gradient(int step, int worker, const Slice& slice) const;

 private:
  const WorkloadConfig& config_;
  std::uint64_t seed_;
};

}  // namespace fusedstep::suite
