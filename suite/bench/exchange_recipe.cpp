#include <algorithm>
#include <array>

#include <boost/json/value_to.hpp>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/exchange_recipe.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using Type = Parameter::Type;

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

constexpr auto ops = std::to_array<Named<Op>>({{"allreduce", Op::allreduce},
                                               {"reduce_scatter", Op::reduce_scatter},
                                               {"all_gather", Op::all_gather},
                                               {"broadcast", Op::broadcast},
                                               {"encode", Op::encode},
                                               {"decode", Op::decode}});
constexpr auto sign_modes = std::to_array<Named<SignMode>>(
    {{"means", SignMode::means}, {"deviation", SignMode::deviation}});
constexpr auto roundings = std::to_array<Named<Rounding>>(
    {{"nearest", Rounding::nearest}, {"stochastic", Rounding::stochastic}});

std::string codec_names() { return detail::names_of(codec_table()) + ", native"; }

/// Drops what a codec lacks, and what only repeats its default.
void drop_foreign(json::object& params, const CodecInfo& codec) {
  const auto drop_unless = [&](bool kept, const char* key) {
    if (!kept) params.erase(key);
  };
  const auto is = [&](const char* key, const json::value& value) {
    return params.contains(key) && params[key] == value;
  };
  drop_unless(codec.has_block_length && !is("block", codec.block), "block");
  drop_unless(codec.has_block_length && !is("by_column", false), "by_column");
  drop_unless(codec.has_sign_mode && !is("sign_mode", "means"), "sign_mode");
  drop_unless(codec.has_rounding && !is("rounding", "nearest"), "rounding");
  drop_unless(codec.lossy && !is("exact_below", 0), "exact_below");
  drop_unless(codec.lossy, "residuals");
}

/// A tensor's first axis counts its columns. A vector is one column.
std::vector<std::int64_t> columns_of(const Model& model) {
  std::vector<std::int64_t> columns;
  for (const ModelTensor& tensor : model.tensors) {
    const std::int64_t count =
        tensor.shape.size() > 1 ? std::max<std::int64_t>(tensor.shape[0], 1) : 1;
    columns.push_back(size_of(tensor.shape) / count);
  }
  return columns;
}

}  // namespace

ExchangeRecipe ExchangeRecipe::uncompressed() const {
  ExchangeRecipe plain = *this;
  plain.options = detail::uncompressed(options);
  return plain;
}

std::vector<Parameter> encoding_parameters() {
  return {
      {"block", Type::size, "Values in a block of sign (default 1024), int4 or int8 (128)"},
      {"sign_mode", Type::name, "What sign decodes to: means (default) or deviation"},
      {"rounding", Type::name, "For int4 and int8: nearest (default) or stochastic"},
      {"residuals", Type::flag,
       "Add what the codec lost to the next call (default, but not to copy)"},
      {"exact_below", Type::size, "Tensors of fewer values travel exactly"},
      {"groups", Type::list, "Sizes of groups of workers that are summed exactly, such as 3,1"}};
}

std::vector<Parameter> exchange_parameters() {
  std::vector<Parameter> all{
      {"codec", Type::name, codec_names(), "sign", true},
      {"workers", Type::count, "Logical workers; by default one for each rank"},
      {"transport", Type::name,
       "mpi for messages; shm for shared windows within a node; nccl between GPUs; auto (default) "
       "for the best that serves"}};
  std::ranges::copy(encoding_parameters(), std::back_inserter(all));
  return all;
}

Parameter op_parameter() { return {"op", Type::name, detail::names_of(ops), "allreduce"}; }

Parameter by_column_parameter() {
  return {"by_column", Type::flag, "Make each column of a matrix a block of sign, int4 or int8"};
}

Op settle_op(json::object& params) {
  const auto joined = [](std::string name) { return std::erase(name, '_'), name; };
  std::string name(params.at("op").as_string());
  for (const Named<Op>& op : ops) {
    if (joined(std::string(op.name)) == joined(name)) name = op.name;
  }
  params["op"] = name;
  return detail::find_named(ops, name, "operation").value;
}

void read_encoding(const json::object& params, AllReduceOptions& options) {
  Encoding& encoding = options.encoding;
  if (const auto* block = params.if_contains("block")) {
    if (*block == 0) bad_input("block is 0; a block holds at least one value");
    encoding.block = block->as_int64();
  }
  if (const auto* mode = params.if_contains("sign_mode"))
    encoding.sign_mode = detail::find_named(sign_modes, mode->as_string(), "sign mode").value;
  if (const auto* rounding = params.if_contains("rounding"))
    encoding.rounding = detail::find_named(roundings, rounding->as_string(), "rounding").value;
  if (const auto* least = params.if_contains("exact_below"))
    encoding.exact_below = least->as_int64();
  if (const auto* residuals = params.if_contains("residuals"))
    options.residuals = residuals->as_bool();
  for (const std::int64_t size : numbers_in(params, "groups")) {
    if (size > max_workers)
      bad_input("a group has {} workers; there can be {} in all", size, max_workers);
    options.groups.push_back(static_cast<int>(size));
  }
}

ExchangeRecipe exchange_recipe(json::object& params, Op op, const Model& model) {
  ExchangeRecipe recipe{.options = {.codec = std::string(params.at("codec").as_string())},
                        .op = op};
  AllReduceOptions& options = recipe.options;
  if (const auto* transport = params.if_contains("transport"))
    recipe.transport = known_transport(transport->as_string());
  recipe.native = options.codec == "native";
  if (recipe.native) options.codec = "exact";
  if (std::ranges::count(codec_table(), options.codec, &CodecInfo::name) == 0) {
    detail::refuse_unknown("codec", options.codec, codec_names());
  }
  const CodecInfo& codec = find_codec(options.codec);

  AllReduceOptions as_given;
  read_encoding(params, as_given);  // Even what this codec lacks must make sense.
  drop_foreign(params, codec);
  if (recipe.native) params.erase("groups");
  options.residuals = recipe.sums() || recipe.is_codec_alone();
  if (params.contains("residuals") && params["residuals"] == options.residuals)
    params.erase("residuals");
  read_encoding(params, options);
  if (params.contains("by_column")) {
    if (params.contains("block")) bad_input("give either block or by_column");
    options.columns = columns_of(model);
  }
  options.workers = static_cast<int>(params.at("workers").as_int64());
  options.guard = params.at("guard").as_bool();
  options.bucket_splits = numbers_in(params, "bucket_splits");

  if (recipe.native && options.guard) bad_input("the codec native has no guard");
  if (recipe.native && op != Op::allreduce) bad_input("the codec native is an all-reduce only");
  if (!recipe.sums() && (options.guard || !options.groups.empty()))
    bad_input("only a sum has a guard or groups");
  detail::require_valid_encoding(codec, options.encoding, options.columns);
  detail::require_valid({detail::Operation::all_reduce, model.sizes(), options}, 1);
  return recipe;
}

reference::ExchangeRules reference_rules(const AllReduceOptions& options) {
  return {options.codec,     options.reduction == Reduction::mean,
          options.guard,     options.encoding,
          options.residuals, options.groups,
          options.columns};
}

}  // namespace fusedstep::suite
