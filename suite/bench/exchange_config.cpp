#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>

namespace fusedstep::suite {

ExchangeConfig ExchangeConfig::uncompressed() const {
  ExchangeConfig plain = *this;
  plain.options = detail::uncompressed(options);
  return plain;
}

reference::ExchangeSettings reference_settings(const AllReduceOptions& options) {
  return {.codec = options.codec,
          .mean = options.reduction == Reduction::mean,
          .guard = options.guard,
          .encoding = options.encoding,
          .residuals = options.residuals,
          .groups = options.groups,
          .columns = options.columns};
}

}  // namespace fusedstep::suite
