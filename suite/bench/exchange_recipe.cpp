#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/suite/bench/exchange_recipe.hpp>

namespace fusedstep::suite {

ExchangeRecipe ExchangeRecipe::uncompressed() const {
  ExchangeRecipe plain = *this;
  plain.options = detail::uncompressed(options);
  return plain;
}

reference::ExchangeRules reference_rules(const AllReduceOptions& options) {
  return {.codec = options.codec,
          .mean = options.reduction == Reduction::mean,
          .guard = options.guard,
          .encoding = options.encoding,
          .residuals = options.residuals,
          .groups = options.groups,
          .columns = options.columns};
}

}  // namespace fusedstep::suite
