#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/reference/comm/exchange.hpp>

namespace fusedstep::suite {

/// What an exchange does. `encode` and `decode` run a codec on each rank, and send nothing.
enum class Op : std::uint8_t { allreduce, reduce_scatter, all_gather, broadcast, encode, decode };

/// Returns whether the operation's message consists of one shard for each worker.
inline bool is_sharded(Op op) { return op == Op::reduce_scatter || op == Op::all_gather; }

/// Returns whether MPI has a call for the operation on a message of `shards` tensors, each of
/// `shard_values`. Its counts are `int`, and a sharded message cannot be cut into several calls.
bool has_native_call(Op op, DataType type, std::int64_t shards, std::int64_t shard_values);

/// An exchange with all its settings checked.
struct ExchangeConfig {
  AllReduceOptions options;
  /// Whether MPI's or NCCL's own collective is run instead. `options` then have the codec `exact`.
  bool native = false;
  Op op = Op::allreduce;
  std::string transport = "auto";

  bool sums() const { return op == Op::allreduce || op == Op::reduce_scatter; }

  bool is_codec_alone() const { return op == Op::encode || op == Op::decode; }
  /// Returns the same exchange with the codec `exact`.
  ExchangeConfig uncompressed() const;
};

/// Converts the options of an all-reduce to the settings of its reference.
reference::ExchangeSettings reference_settings(const AllReduceOptions& options);

}  // namespace fusedstep::suite
