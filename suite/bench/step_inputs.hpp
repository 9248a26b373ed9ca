#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include <fusedstep/suite/bench/exchange_part.hpp>
#include <fusedstep/suite/bench/update_part.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// An exchange, an update, or one after the other, on seeded gradients.
struct StepRecipe {
  std::shared_ptr<const Model> model;
  std::optional<ExchangeRecipe> exchange = {};
  std::optional<UpdateRecipe> update = {};

  bool is_native() const { return exchange && exchange->native; }
};

/// The values that the kernels and the reference both start from.
class StepInputs {
 public:
  StepInputs(const StepRecipe& recipe, std::uint64_t seed) : recipe_(recipe), seed_(seed) {}

  reference::Values weights(const Slice& slice) const;
  reference::Values gradient(int step, int worker, const Slice& slice) const;

 private:
  const StepRecipe& recipe_;
  std::uint64_t seed_;
};

}  // namespace fusedstep::suite
