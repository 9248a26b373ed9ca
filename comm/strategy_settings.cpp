#include <fusedstep/comm/strategy_settings.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/setting_text.hpp>

namespace fusedstep::detail {

void add_strategy_settings(StateDict& state, const Strategy& strategy) {
  const AllReduceOptions& options = strategy.exchange;
  state.settings.insert({{"codec", options.codec},
                         {"workers", concat(options.workers)},
                         {"groups", list_text(options.groups)},
                         {"guard", flag_text(options.guard)},
                         {"async", flag_text(strategy.asynchronous)},
                         {"distribute_after_samples", concat(strategy.distribute_after_samples)}});
  if (strategy.exchange_type) state.settings.emplace("exchange_type", to_string(options.type));
  const CodecInfo& codec = find_codec(options.codec);
  if (!codec.lossy) return;
  const Encoding& encoding = options.encoding;
  state.settings.insert(
      {{"block", concat(encoding.block > 0 ? encoding.block : codec.block)},
       {"columns", list_text(options.columns)},
       {"sign_mode", encoding.sign_mode == SignMode::means ? "means" : "deviation"},
       {"rounding", encoding.rounding == Rounding::nearest
                        ? "nearest"
                        : concat("stochastic, seed ", encoding.seed)},
       {"exact_below", concat(encoding.exact_below)},
       {"exact_steps", concat(strategy.exact_steps)},
       {"residuals", flag_text(options.residuals)},
       {"residual_decay", exact_text(strategy.residual_decay)}});
}

}  // namespace fusedstep::detail
