#include <algorithm>
#include <array>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/exchange_options.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

constexpr auto sign_modes = std::to_array<Choice<SignMode>>(
    {{"means", SignMode::means}, {"deviation", SignMode::deviation}});
constexpr auto roundings = std::to_array<Choice<Rounding>>(
    {{"nearest", Rounding::nearest}, {"stochastic", Rounding::stochastic}});

std::string codec_names() { return detail::names_of(codec_table()) + ", native"; }

/// Unsets each setting that the codec does not have, or that has its default value.
void drop_unused_settings(ExchangeOptions& options, const CodecInfo& codec,
                          bool default_residuals) {
  const auto keep_if = [](bool codec_has_it, auto& setting, const auto& default_value) {
    if (!codec_has_it || setting == default_value) setting.reset();
  };
  const Encoding defaults;
  EncodingOptions& encoding = options.encoding;
  keep_if(codec.has_block_length, encoding.block, codec.block);
  keep_if(codec.has_block_length, options.by_column, false);
  keep_if(codec.has_sign_mode, encoding.sign_mode, defaults.sign_mode);
  keep_if(codec.has_rounding, encoding.rounding, defaults.rounding);
  keep_if(codec.lossy, encoding.exact_below, defaults.exact_below);
  keep_if(codec.lossy, encoding.residuals, default_residuals);
}

/// Returns the length of each tensor's columns. The first axis counts the columns, and a vector is
/// one column.
Columns column_lengths(const Model& model) {
  Columns lengths;
  lengths.reserve(model.tensors.size());
  for (const ModelTensor& tensor : model.tensors) {
    const std::int64_t columns =
        tensor.shape.size() > 1 ? std::max<std::int64_t>(tensor.shape[0], 1) : 1;
    lengths.push_back(size_of(tensor.shape) / columns);
  }
  return lengths;
}

}  // namespace

void EncodingOptions::apply_to(AllReduceOptions& target) const {
  if (block == 0) bad_input("block is 0; a block holds at least one value");
  Encoding& encoding = target.encoding;
  encoding.block = block.value_or(encoding.block);
  encoding.sign_mode = sign_mode.value_or(encoding.sign_mode);
  encoding.rounding = rounding.value_or(encoding.rounding);
  encoding.exact_below = exact_below.value_or(encoding.exact_below);
  target.residuals = residuals.value_or(target.residuals);
  for (const std::int64_t size : groups) {
    if (size > max_workers)
      bad_input("a group has {} workers; there can be {} in all", size, max_workers);
    target.groups.push_back(static_cast<int>(size));
  }
}

OptionTable encoding_table(EncodingOptions& options) {
  return {{"block", as_size(&options.block),
           fmt::format("Values in a block of sign (default {}), int4 or int8 ({})",
                       find_codec("sign").block, find_codec("int8").block)},
          {"sign_mode", as_choice(&options.sign_mode, sign_modes, "sign mode"),
           "What sign decodes to: means (default) or deviation"},
          {"rounding", as_choice(&options.rounding, roundings, "rounding"),
           "For int4 and int8: nearest (default) or stochastic"},
          {"residuals", as_flag(&options.residuals),
           "Add what the codec lost to the next call (default, but not to copy)"},
          {"exact_below", as_size(&options.exact_below), "Tensors of fewer values travel exactly"},
          {"groups", as_list(&options.groups),
           "Sizes of groups of workers that are summed exactly, such as 3,1"}};
}

OptionTable exchange_table(ExchangeOptions& options) {
  const OptionTable own{
      {codec_option_name, as_name(&options.codec), codec_names(), InId::always},
      {"workers", as_count(&options.workers), "Logical workers; by default one for each rank",
       InId::as_workers},
      {"transport", as_name(&options.transport),
       "mpi for messages; shm for shared windows within a node; nccl between GPUs; auto (default) "
       "for the best that serves",
       InId::unless_mpi}};
  return join_tables({own, encoding_table(options.encoding)});
}

Option by_column_option(ExchangeOptions& options) {
  return {"by_column", as_flag(&options.by_column),
          "Make each column of a matrix a block of sign, int4 or int8"};
}

Field as_workers_or_ranks(ExchangeOptions& options) {
  Field field = as_count(&options.workers);
  field.type = OptionType::count_or_ranks;
  field.set = [&options, set_count = field.set](const OptionValue& value) {
    options.worker_per_rank = std::holds_alternative<std::string>(value);
    if (!options.worker_per_rank) set_count(value);
  };
  return field;
}

WorkerSource resolve_workers(ExchangeOptions& options, int ranks,
                             std::optional<std::int64_t> kinds_default) {
  WorkerSource source = WorkerSource::options;
  if (!options.workers && !options.encoding.groups.empty()) {
    std::int64_t sum = 0;  // Each term is capped, so that the sum cannot overflow.
    for (const std::int64_t size : options.encoding.groups)
      sum += std::min<std::int64_t>(size, max_workers + 1);
    options.workers = sum;
    if (options.worker_per_rank) source = WorkerSource::ranks;
  } else if (!options.workers) {
    const bool follows_ranks = options.worker_per_rank || !kinds_default;
    options.workers = follows_ranks ? ranks : *kinds_default;
    source = follows_ranks ? WorkerSource::ranks : WorkerSource::kind;
  }
  require_in_range("workers", *options.workers, 1, max_workers);
  return source;
}

ExchangeConfig validate_exchange(ExchangeOptions& options, Op op, const Model& model,
                                 const JobFacts& job) {
  ExchangeConfig config{.options = {}, .native = options.codec == "native", .op = op};
  if (options.transport) config.transport = known_transport(*options.transport);
  AllReduceOptions& exchange = config.options;
  exchange.codec = config.native ? "exact" : options.codec;
  if (std::ranges::count(codec_table(), exchange.codec, &CodecInfo::name) == 0)
    detail::refuse_unknown("codec", exchange.codec, codec_names());
  const CodecInfo& codec = find_codec(exchange.codec);

  AllReduceOptions unused;
  options.encoding.apply_to(unused);  // A setting must be in range even if this codec ignores it.
  exchange.residuals = config.sums() || config.is_codec_alone();
  drop_unused_settings(options, codec, exchange.residuals);
  if (config.native) options.encoding.groups.clear();
  options.encoding.apply_to(exchange);
  if (options.by_column.has_value()) {
    if (options.encoding.block) bad_input("give either block or by_column");
    exchange.columns = column_lengths(model);
  }
  exchange.workers = static_cast<int>(options.workers.value());
  exchange.guard = options.guard;
  exchange.bucket_splits = options.bucket_splits;

  if (config.native && exchange.guard) bad_input("the codec native has no guard");
  if (config.native && config.is_codec_alone())
    bad_input("the codec native is MPI's own collective, which neither encodes nor decodes");
  if (!config.sums() && (exchange.guard || !exchange.groups.empty()))
    bad_input("only a sum has a guard or groups");
  detail::require_valid_encoding(codec, exchange.encoding, exchange.columns);
  detail::require_valid({detail::Operation::all_reduce, model.sizes(), exchange}, 1);
  if (config.transport == "nccl" && !job.why_no_nccl.empty())
    bad_input("the transport nccl cannot be used: {}", job.why_no_nccl);
  exchange.bucket_bytes = job.bucket_bytes;
  exchange.encoding.seed = job.seed;
  return config;
}

}  // namespace fusedstep::suite
