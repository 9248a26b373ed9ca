#pragma once

#include <fusedstep/suite/bench/step_inputs.hpp>

namespace fusedstep::suite {

/// Collective. Takes every step of the recipe's gradient files through the exchange, from residuals
/// of zero, and adds each tensor's error and the growth of the residuals to `result`.
/// `load(step)` must put that step's gradients in place.
void study_gradients(const Job& job, const StepRecipe& recipe, ExchangePart& exchange,
                     const std::function<void(int step)>& load, results::CaseResult& result);

}  // namespace fusedstep::suite
