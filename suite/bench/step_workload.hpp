#pragma once

#include <memory>
#include <optional>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/exchange_part.hpp>
#include <fusedstep/suite/bench/update_part.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// An exchange, an update, or one after the other, on seeded gradients.
struct StepRecipe {
  std::shared_ptr<const Model> model;
  std::optional<ExchangeRecipe> exchange = {};
  std::optional<UpdateRecipe> update = {};
};

/// Sets how much memory the case needs, and how to allocate it.
void define_step_workload(const Job& job, const StepRecipe& recipe, Case& definition);

}  // namespace fusedstep::suite
