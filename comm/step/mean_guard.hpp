#pragma once

#include <algorithm>
#include <vector>

#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

namespace fusedstep::detail {

/// Means that have passed an exchange's guard can still overflow when they are rounded to f16 or
/// divided by the loss scale. This class says whether that can happen with an optimizer, which must
/// outlive it, and describes those steps to the kernel that checks.
class MeanGuard {
 public:
  /// A mean that is divided by a loss scale from this up cannot overflow f32.
  static constexpr double least_safe_scale = 0x1p-8;

  explicit MeanGuard(const Optimizer& inner)
      : inner_(inner), types_(inner.executor(), "fusedstep::weight_types", types_of(inner)) {
    has_f16_ = std::ranges::count(types_.rows(), DataType::f16) > 0;
  }

  /// The guard lets no gradient beyond 2^100 through, so only f16 weights or a tiny loss scale can
  /// make a mean overflow.
  bool can_overflow() const {
    const StepOptions& options = inner_.step_options();
    const double least = options.dynamic_scale
                             ? std::min(options.dynamic_scale->least, inner_.assigned_scale())
                             : inner_.assigned_scale();
    return has_f16_ || (!options.clip_norm && least < least_safe_scale);
  }

  /// Returns what the next update will do to means that were computed with the loss scale at
  /// `scale`.
  ResultTransform use(const double* scale) {
    return {.factor = {.new_scale = inner_.resident_scale(), .old_scale = scale},
            .types = types_.resident(),
            .scale = inner_.step_options().clip_norm ? nullptr : inner_.resident_scale()};
  }

 private:
  static std::vector<DataType> types_of(const Optimizer& inner) {
    std::vector<DataType> types(inner.params().size());
    std::ranges::transform(inner.params(), types.begin(), &Tensor::type);
    return types;
  }

  const Optimizer& inner_;
  Table<DataType> types_;
  bool has_f16_ = false;
};

}  // namespace fusedstep::detail
