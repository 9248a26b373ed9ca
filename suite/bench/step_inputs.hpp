#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <fusedstep/suite/bench/exchange_part.hpp>
#include <fusedstep/suite/bench/update_part.hpp>
#include <fusedstep/suite/models/gradient_files.hpp>

namespace fusedstep::suite {

/// An exchange, an update, or one after the other, on seeded gradients or on those of files.
struct StepRecipe {
  std::shared_ptr<const Model> model;
  std::optional<ExchangeRecipe> exchange = {};
  std::optional<UpdateRecipe> update = {};
  std::shared_ptr<const GradientFiles> gradients = {};

  bool is_native() const { return exchange && exchange->native; }
};

/// A model's own weights, or else generated ones.
reference::Values first_weights(const Model& model, std::uint64_t seed, const Slice& slice);

/// The values that the kernels and the reference both start from.
class StepInputs {
 public:
  StepInputs(const StepRecipe& recipe, std::uint64_t seed) : recipe_(recipe), seed_(seed) {}

  reference::Values weights(const Slice& slice) const {
    return first_weights(*recipe_.model, seed_, slice);
  }
  /// After their last step, files start again.
  reference::Values gradient(int step, int worker, const Slice& slice) const;

 private:
  const StepRecipe& recipe_;
  std::uint64_t seed_;
};

}  // namespace fusedstep::suite
