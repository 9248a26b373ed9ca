#include <climits>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>

namespace fusedstep::suite {

bool has_native_call(Op op, DataType type, std::int64_t shards, std::int64_t shard_values) {
  if (is_sharded(op)) return shards * Arena::padded(shard_values, type) <= INT_MAX;
  return op == Op::allreduce || op == Op::broadcast;
}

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
