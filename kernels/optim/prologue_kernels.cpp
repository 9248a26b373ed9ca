// The kernels of a step that no rule's formula or storage multiplies.
#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/step.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {

/// Whether any of a block's gradients overflows when it is unscaled. None is larger than the
/// block's norm, so the values are read only if that comes near to overflowing.
template <DataType Type, class Wave>
FUSEDSTEP_INLINE bool overflows_unscaled(Wave wave, const void* gradient, const Chunk& block,
                                         double norm, double scale) {
  using Real = RealOf<Type>;
  if (scale >= 1 || norm < scale * (Type == DataType::f64 ? 0x1p1023 : 0x1p127)) return false;
  const auto factor = static_cast<Real>(1 / scale);
  const auto unscale = [=](auto x) FUSEDSTEP_INLINE_LAMBDA { return x * factor; };
  Squares<Wave, Real> zeros;  // Zero times an infinity is NaN.
  each_span(block.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
    const Stored<Type> span(gradient, block.offset + first);
    wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
      zeros.add(pack, map(unscale, span.load(pack)), 0);
    });
  });
  return zeros.total(wave) != 0;
}

struct GuardBody {
  GuardArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const StepTables& tables = args.tables;
    const Chunk block = args.blocks[item];
    const void* gradient = tables.gradients[block.tensor];
    visit_float_type(
        tables.tensors[block.tensor].gradient_type, [&]<DataType Type>() FUSEDSTEP_INLINE_LAMBDA {
          const auto norm =
              norm_of<Type>(wave, gradient, block.offset, gradient != nullptr ? block.count : 0);
          const bool overflows =
              !norm.finite() ||
              (args.scale != nullptr &&
               overflows_unscaled<Type>(wave, gradient, block, norm.value(), *args.scale));
          if (!wave.leader()) return;
          args.norms[item] = norm.value();
          // Several threads may store here, but all store the same value.
          if (overflows)
            *static_cast<volatile std::int64_t*>(&tables.record->verdict) = tables.stamp;
        });
  }
};

/// Forms a tensor's scalars for the step that it has counted.
FUSEDSTEP_INLINE void prepare_formula(const StepTables& tables, std::int64_t tensor,
                                      const RuleSettings& settings) {
  const TensorRow& row = tables.tensors[tensor];
  Rules::visit_in_kernel(row.rule, [&]<class Rule>() FUSEDSTEP_INLINE_LAMBDA {
    const auto enter = [&](const auto& formula) FUSEDSTEP_INLINE_LAMBDA {
      static_assert(sizeof(formula) <= sizeof(RuleSlot::formula));
      __builtin_memcpy(tables.slots[tensor].formula, &formula, sizeof(formula));
    };
    const std::int64_t step = tables.step_counts[tensor];
    if (row.gradient_type == DataType::f64) {
      enter(Rule::template prepare<double>(settings, step));
    } else {
      enter(Rule::template prepare<float>(settings, step));
    }
  });
}

struct PrologueBody {
  static constexpr std::uint32_t rounding_purpose = 3;

  PrologueArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const bool vetoed = args.skips || holds(args.skip_condition.overflow);
    if (item == 0) {
      const double norm = norm_of<DataType::f64>(wave, args.norms, 0, args.norm_count).value();
      if (wave.leader()) begin_step(norm, vetoed);
      return;
    }
    if (vetoed) return;
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t tensor = (item - 1) * lanes + lane;
      if (tensor < args.tensor_count && is_updated(args.tables, tensor)) begin_tensor(tensor);
    });
  }

 private:
  FUSEDSTEP_INLINE void begin_step(double scaled_norm, bool vetoed) const {
    if (vetoed) args.tables.record->verdict = args.tables.stamp;
    const double scale = args.loss_scale->scale;
    const double norm = scaled_norm / scale;
    const double clip = args.clip_norm > 0 ? min(args.clip_norm / (norm + 1e-6), 1.0) : 1;
    const double factor = clip / scale;
    const double lead = factor < 0x1p-100 ? 0x1p-100 : 1;
    *args.tables.factors = {{static_cast<float>(lead), static_cast<float>(factor / lead)},
                            {1, factor}};
    args.tables.record->grad_norm = norm;
    args.tables.record->grad_scale = scale;
    // A stale overflow may be from before the scale last backed off.
    const bool answered =
        vetoed && args.skip_condition.scale != nullptr && *args.skip_condition.scale > scale;
    if (args.dynamic.growth_interval > 0 && !answered) move_scale(*args.loss_scale);
  }

  FUSEDSTEP_INLINE void move_scale(LossScale& loss) const {
    const DynamicScale& rule = args.dynamic;
    if (is_skipped(args.tables)) {
      loss = {max(loss.scale * rule.backoff, min(loss.scale, rule.least)), 0};
    } else if (++loss.good_steps >= rule.growth_interval) {
      loss = {min(loss.scale * rule.growth, max(loss.scale, rule.most)), 0};
    }
  }

  FUSEDSTEP_INLINE void begin_tensor(std::int64_t tensor) const {
    const StepTables& tables = args.tables;
    const TensorRow& row = tables.tensors[tensor];
    const RuleSettings& settings = tables.groups[row.group];
    const std::int64_t step = ++tables.step_counts[tensor];
    RuleSlot& slot = tables.slots[tensor];
    slot.maximize = settings.maximize;
    if (row.dithers) slot.dither_key = philox_key(args.seed, rounding_purpose, row.index, step);
    prepare_formula(tables, tensor, settings);
  }
};

struct RescaleBody {
  RescaleArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const StepTables& tables = args.measured.pass.tables;
    const std::int64_t first = args.first_blocks[item];
    const auto count = static_cast<int>(args.first_blocks[item + 1] - first);
    const std::int64_t tensor = args.measured.pass.chunks[first].tensor;
    if (!is_updated(tables, tensor)) return;

    const auto joined = [&](const double* norms) FUSEDSTEP_INLINE_LAMBDA {
      return count == 1 ? norms[first] : norm_of<DataType::f64>(wave, norms, first, count).value();
    };
    const double weights = joined(args.measured.weight_norms);
    const double direction = joined(args.measured.direction_norms);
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
void with_body(const RescaleArgs& args, const Action& action) {
  action(RescaleBody{args});
}

template void run(ThisBackend, const Work&, const GuardArgs&);
template void run(ThisBackend, const Work&, const PrologueArgs&);
template void run(ThisBackend, const Work&, const RescaleArgs&);

}  // namespace fusedstep::detail
