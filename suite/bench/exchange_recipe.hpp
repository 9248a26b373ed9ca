#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/suite/job/parameter.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// What an exchange does. The last two are a codec by itself, on each rank.
enum class Op : std::uint8_t { allreduce, reduce_scatter, all_gather, broadcast, encode, decode };

/// Whether its message is a shard for each worker.
inline bool is_sharded(Op op) { return op == Op::reduce_scatter || op == Op::all_gather; }

struct ExchangeRecipe {
  AllReduceOptions options;
  /// Whether the library's own all-reduce stands in for ours. `options` then ask for an exact sum.
  bool native = false;
  Op op = Op::allreduce;
  std::string transport = "auto";

  bool sums() const { return op == Op::allreduce || op == Op::reduce_scatter; }

  bool is_codec_alone() const { return op == Op::encode || op == Op::decode; }
  /// The same with the codec `exact`.
  ExchangeRecipe uncompressed() const;
};

/// What changes an exchange's result, beside its codec and workers. Replay cases have these too.
std::vector<Parameter> encoding_parameters();
/// Those, and the rest of what `comm` and `step` have in common.
std::vector<Parameter> exchange_parameters();
Parameter op_parameter();
Parameter by_column_parameter();

/// Takes the name of an operation in any usual spelling, and leaves ours in `params`.
Op settle_op(boost::json::object& params);

/// Sets `options` from the `encoding_parameters` that are given. Its codec must be set.
void read_encoding(const boost::json::object& params, AllReduceOptions& options);

/// Checks `params`, and drops those that the codec lacks, so that one flag can serve a list of
/// codecs. `workers` must be there.
ExchangeRecipe exchange_recipe(boost::json::object& params, Op op, const Model& model);

reference::ExchangeRules reference_rules(const AllReduceOptions& options);

}  // namespace fusedstep::suite
