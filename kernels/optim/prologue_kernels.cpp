// The kernels that prepare an update: the overflow guard, the prologue and the trust ratio. They
// make all of a step's decisions in the executor's memory, so the host never waits for a GPU.
// Unlike the update kernel, they are compiled once for all rules and storages.
#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/step.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {

/// Returns whether any of a block's gradients overflows when it is divided by the loss scale, which
/// takes a scale below 1. No value exceeds the block's `norm`, so the values are read only if the
/// norm comes near to overflowing.
template <DataType Type, class Wave>
FUSEDSTEP_INLINE bool overflows_unscaled(Wave wave, const void* gradient, const Chunk& block,
                                         double norm, double scale) {
  using Real = RealOf<Type>;
  if (scale >= 1 || norm < scale * (Type == DataType::f64 ? 0x1p1023 : 0x1p127)) return false;
  const auto factor = static_cast<Real>(1 / scale);
  const auto unscale = [=](auto x) FUSEDSTEP_INLINE_LAMBDA { return x * factor; };
  SumOfSquares<Wave, Real> zeros;  // This sums 0 * x, which is NaN only if x is not finite.
  each_span(block.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
    const Stored<Type> span(gradient, block.offset + first);
    wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
      zeros.add(pack, map(unscale, span.load(pack)), 0);
    });
  });
  return zeros.total(wave) != 0;
}

/// The body of the kernel of `GuardArgs`.
struct GuardBody {
  GuardArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const StepTables& tables = args.tables;
    const Chunk block = args.blocks[item];
    const void* gradient = tables.gradients[block.tensor];
    visit_float_type(
        tables.tensors[block.tensor].gradient_type, [&]<DataType Type>() FUSEDSTEP_INLINE_LAMBDA {
          // A tensor without a gradient counts as zeros, so its blocks have a norm of 0.
          const auto norm =
              norm_of<Type>(wave, gradient, block.offset, gradient != nullptr ? block.count : 0,
                            args.prefetch_bytes);
          const bool overflows =
              !norm.finite() ||
              (args.scale != nullptr &&
               overflows_unscaled<Type>(wave, gradient, block, norm.value(), *args.scale));
          if (!wave.leader()) return;
          args.norms[item] = norm.value();
          // Several threads may store here, but all store the same value.
          if (overflows)
            *static_cast<volatile std::int64_t*>(&tables.record->overflow_word) = tables.stamp;
        });
  }
};

/// Computes the scalars of a tensor's formula, such as Adam's bias corrections, from `settings` and
/// the tensor's step count. The formula's type depends on the rule, so it is stored as bytes, which
/// the update kernel copies back into that type.
FUSEDSTEP_INLINE void prepare_formula(const StepTables& tables, std::int64_t tensor,
                                      const RuleSettings& settings) {
  const TensorRow& row = tables.tensors[tensor];
  Rules::visit_in_kernel(row.rule, [&]<class Rule>() FUSEDSTEP_INLINE_LAMBDA {
    const auto store = [&](const auto& formula) FUSEDSTEP_INLINE_LAMBDA {
      static_assert(sizeof(formula) <= sizeof(StepScalars::formula));
      __builtin_memcpy(tables.scalars[tensor].formula, &formula, sizeof(formula));
    };
    const std::int64_t step = tables.step_counts[tensor];
    if (row.gradient_type == DataType::f64) {
      store(Rule::template prepare<double>(settings, step));
    } else {
      store(Rule::template prepare<float>(settings, step));
    }
  });
}

/// The body of the kernel of `PrologueArgs`.
struct PrologueBody {
  /// This word of the Philox counter keeps the optimizers' random numbers apart from all others.
  static constexpr std::uint32_t rounding_purpose = 3;

  PrologueArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const bool must_skip = args.host_found_overflow || is_set(args.skip_condition.overflow);
    if (item == 0) {
      // The norm of all gradients is the norm of the blocks' norms, which the guard has left.
      const double norm = norm_of<DataType::f64>(wave, args.norms, 0, args.norm_count).value();
      if (wave.leader()) begin_step(norm, must_skip);
      return;
    }
    if (must_skip) return;
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t tensor = (item - 1) * lanes + lane;
      if (tensor < args.tensor_count && is_updated(args.tables, tensor)) begin_tensor(tensor);
    });
  }

 private:
  /// Computes the factor that unscales and clips all gradients, records the step's result, and
  /// updates a dynamic loss scale. `scaled_norm` is the gradients' norm before they are unscaled.
  /// Clipping follows `torch.nn.utils.clip_grad_norm_`.
  FUSEDSTEP_INLINE void begin_step(double scaled_norm, bool must_skip) const {
    if (must_skip) args.tables.record->overflow_word = args.tables.stamp;
    const double scale = args.loss_scale->scale;
    const double norm = scaled_norm / scale;
    const double clip = args.clip_norm > 0 ? min(args.clip_norm / (norm + 1e-6), 1.0) : 1;
    const double factor = clip / scale;
    // A tiny factor is split in two, so that neither is a subnormal float.
    const double first = factor < 0x1p-100 ? 0x1p-100 : 1;
    *args.tables.factors = {
        .f32 = {.first = static_cast<float>(first), .second = static_cast<float>(factor / first)},
        .f64 = {.first = 1, .second = factor}};
    args.tables.record->grad_norm = norm;
    args.tables.record->grad_scale = scale;
    // Stale gradients may have overflowed at a larger scale than the present one. The scale has
    // then backed off already, and must not do so twice for one cause.
    const bool has_backed_off =
        must_skip && args.skip_condition.scale != nullptr && *args.skip_condition.scale > scale;
    if (args.dynamic.growth_interval > 0 && !has_backed_off) update_scale(*args.loss_scale);
  }

  /// Shrinks the loss scale after a skipped step, and grows it after enough good ones, as
  /// `torch.amp.GradScaler` does. A scale that the caller has set beyond a bound is not pulled back
  /// to that bound.
  FUSEDSTEP_INLINE void update_scale(LossScale& loss) const {
    const DynamicScale& rule = args.dynamic;
    if (is_skipped(args.tables)) {
      loss = {max(loss.scale * rule.backoff, min(loss.scale, rule.least)), 0};
    } else if (++loss.good_steps >= rule.growth_interval) {
      loss = {min(loss.scale * rule.growth, max(loss.scale, rule.most)), 0};
    }
  }

  /// Counts the step for one tensor, and computes its `StepScalars`.
  FUSEDSTEP_INLINE void begin_tensor(std::int64_t tensor) const {
    const StepTables& tables = args.tables;
    const TensorRow& row = tables.tensors[tensor];
    const RuleSettings& settings = tables.groups[row.group];
    const std::int64_t step = ++tables.step_counts[tensor];
    StepScalars& scalars = tables.scalars[tensor];
    scalars.maximize = settings.maximize;
    if (row.dithers) scalars.dither_key = philox_key(args.seed, rounding_purpose, row.index, step);
    prepare_formula(tables, tensor, settings);
  }
};

/// The body of the kernel of `TrustRatioArgs`.
struct TrustRatioBody {
  TrustRatioArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const StepTables& tables = args.norms.pass.tables;
    const std::int64_t first = args.first_blocks[item];
    const auto count = static_cast<int>(args.first_blocks[item + 1] - first);
    const std::int64_t tensor = args.norms.pass.chunks[first].tensor;
    if (!is_updated(tables, tensor)) return;

    const auto joint_norm = [&](const double* norms) FUSEDSTEP_INLINE_LAMBDA {
      return count == 1 ? norms[first] : norm_of<DataType::f64>(wave, norms, first, count).value();
    };
    const double weights = joint_norm(args.norms.weight_norms);
    const double direction = joint_norm(args.norms.direction_norms);
    // If either norm is 0, the ratio is 1, and the scalars of the prologue stay.
    if (!wave.leader() || weights == 0 || direction == 0) return;
    RuleSettings settings = tables.groups[tables.tensors[tensor].group];
    settings.lr *= weights / direction;
    prepare_formula(tables, tensor, settings);
  }
};

template <class Action>
void with_body(const GuardArgs& args, const Action& action) {
  action(GuardBody{args});
}

template <class Action>
void with_body(const PrologueArgs& args, const Action& action) {
  action(PrologueBody{args});
}

template <class Action>
void with_body(const TrustRatioArgs& args, const Action& action) {
  action(TrustRatioBody{args});
}

template void run(ThisBackend, const Work&, const GuardArgs&);
template void run(ThisBackend, const Work&, const PrologueArgs&);
template void run(ThisBackend, const Work&, const TrustRatioArgs&);

}  // namespace fusedstep::detail
