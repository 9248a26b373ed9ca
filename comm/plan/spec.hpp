#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/comm/options.hpp>
#include <fusedstep/comm/transport.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>

namespace fusedstep::detail {

enum class Operation : std::uint8_t { all_reduce, reduce_scatter, all_gather, broadcast };

/// All that a collective is built from.
struct ExchangeSpec {
  Operation operation;
  ParameterList parameters;
  AllReduceOptions options;
  std::vector<int> owners = {};  ///< By tensor. Empty where blocks are dealt out instead.
  int root = 0;
  std::vector<std::int64_t> sizes = parameters.sizes();

  bool sums() const {
    return operation == Operation::all_reduce || operation == Operation::reduce_scatter;
  }
  bool has_owners() const {
    return operation == Operation::reduce_scatter || operation == Operation::all_gather;
  }
};

AllReduceOptions in_full(const CopyOptions& options);

/// The same with the codec `exact`.
AllReduceOptions uncompressed(AllReduceOptions options);

/// Fills in the defaults that depend on the number of ranks, and gives each setting one spelling.
ExchangeSpec with_defaults(ExchangeSpec spec, int ranks);

/// Refuses workers, groups, owners and buckets that are not possible.
void require_valid(const ExchangeSpec& spec, int ranks);

/// Collective. If ranks differ, all refuse, and name the first difference.
void require_same(Transport& transport, const ExchangeSpec& spec);

/// A line for each setting that residuals depend on.
std::string residual_settings(const ExchangeSpec& spec);

}  // namespace fusedstep::detail
