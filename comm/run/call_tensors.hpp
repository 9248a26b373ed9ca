#pragma once

#include <cstdint>
#include <span>

#include <fusedstep/comm/run/stage_work.hpp>
#include <fusedstep/kernels/codec/tensor_table.hpp>

namespace fusedstep::detail {

/// Checks the tensors of each call, and keeps their addresses and types where kernels can read
/// them. The plan must outlive it.
class CallTensors {
 public:
  CallTensors(const Executor& executor, const ExchangePlan& plan);

  /// Takes the tensors of a call, and returns the number of samples that this rank's workers have.
  std::int64_t bind(std::span<const Contribution> local, std::span<const Tensor> results);
  Operands operands() {
    return {.sources = sources_.addresses(),
            .results = results_.addresses(),
            .source_types = sources_.types(),
            .result_types = results_.types(),
            .non_temporal = !in_place_};
  }

  /// Returns a hash of the set of results that the call leaves out, or 0 if it leaves out none.
  std::uint64_t left_out() const { return left_out_; }
  bool has_f16_results() const { return results_.has_f16(); }

 private:
  void bind_results(std::span<const Tensor> results);
  void bind_sources(std::size_t worker, const Contribution& part, std::span<const Tensor> results);

  const ExchangeSpec& spec_;
  int rank_;
  std::size_t workers_;
  TensorTable sources_, results_;
  std::uint64_t left_out_ = 0;
  bool in_place_ = false;
};

}  // namespace fusedstep::detail
