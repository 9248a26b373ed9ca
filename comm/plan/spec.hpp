#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>

namespace fusedstep::detail {

enum class Operation : std::uint8_t { all_reduce, reduce_scatter, all_gather, broadcast };

/// Holds all arguments that a collective is built from.
struct ExchangeSpec {
  Operation operation;
  ParameterList parameters;
  AllReduceOptions options;
  /// The rank that owns each tensor. It is empty unless `has_owners()`.
  std::vector<int> owners = {};
  /// The root of a broadcast.
  int root = 0;
  /// The number of values in each tensor.
  std::vector<std::int64_t> sizes = parameters.sizes();
  /// Whether all ranks compute on CPUs, and the path of the messages. `with_schedule` sets both.
  bool all_on_host = false;
  MessagePath path = {};

  /// Returns whether the operation adds the tensors of several workers.
  bool sums() const {
    return operation == Operation::all_reduce || operation == Operation::reduce_scatter;
  }

  /// Returns whether whole tensors belong to ranks. Otherwise each bucket is split evenly among
  /// them.
  bool has_owners() const {
    return operation == Operation::reduce_scatter || operation == Operation::all_gather;
  }
};

/// Returns whether no message holds parts of several tensors, so that each can leave from its
/// tensor or arrive in it. That needs uncompressed values on CPUs, and extra messages that cost
/// less than a copy.
bool splits_at_tensors(const ExchangeSpec& spec);

/// Returns the options of a copy as those of a sum over one worker, so that plans need only one
/// type.
AllReduceOptions to_all_reduce_options(const CopyOptions& options);

/// Returns `options` with the codec `exact`, and without the settings of any other.
AllReduceOptions uncompressed(AllReduceOptions options);

/// Returns the type in which tensors travel if they are not compressed. That is their own, except
/// that a group's sum of 16-bit values needs f32.
DataType wire_type(const AllReduceOptions& options);

/// Fills in the defaults that depend on the number of ranks. A block length that is the codec's
/// default becomes 0, so that settings with the same meaning compare equal.
ExchangeSpec with_defaults(ExchangeSpec spec, int ranks);

/// Refuses workers, groups, owners and buckets that are not possible. `Layout` checks the rest.
void require_valid(const ExchangeSpec& spec, int ranks);

/// Compares the ranks' specs. If they differ, all ranks throw, and name the first difference. This
/// is collective.
void require_same(Transport& transport, const ExchangeSpec& spec);

/// Returns a line for each setting that saved residuals depend on. The lines describe whole
/// parameters, so they do not depend on how those are sliced.
std::string residual_settings(const ExchangeSpec& spec);

}  // namespace fusedstep::detail
