// The one driver of all rules and storages.
#include <type_traits>
#include <utility>

#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/optim/int8_state.hpp>
#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/step.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {

/// Writes the 16-bit copy of a span of weights. They have just been updated, so reading them costs
/// no traffic.
template <class Wave, DataType Type>
FUSEDSTEP_INLINE void round_span(Wave wave, const float* weights, Stored<Type> copy, int count,
                                 bool non_temporal) {
  wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
    copy.overwrite(pack, pack.load(weights), non_temporal);
  });
}

template <class Wave, DataType Type>
FUSEDSTEP_SHARED_LOOP void shared_round_span(Wave wave, const float* weights, Stored<Type> copy,
                                             int count, bool non_temporal) {
  round_span(wave, weights, copy, count, non_temporal);
}

/// Stores a span of each array of 8-bit state, from the values that its update has held.
template <class Wave, std::size_t... State, class Held, class... Blocks>
FUSEDSTEP_SHARED_LOOP void encode_state(Wave wave, std::index_sequence<State...> /*all*/,
                                        Held* __restrict held, int count, Dither dither,
                                        Blocks... blocks) {
  const float scales[] = {blocks.choose_scale(wave, held[State], count)...};
  wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
    auto bits = dither(pack);
    (blocks.encode(pack, pack.get(held[State]), scales[State], bits), ...);
  });
}

template <class Formula, class Storage, class = std::make_index_sequence<Formula::states.count>>
class ChunkWork;

/// One chunk of a tensor, with all that the tables say about it.
template <class Formula, class Storage, std::size_t... State>
class ChunkWork<Formula, Storage, std::index_sequence<State...>> {
 public:
  using Real = RealOf<Storage::master>;

  /// All rows are read before the first is tested, so that a GPU waits for them only once.
  FUSEDSTEP_INLINE ChunkWork(const PassArgs& pass, std::int64_t item)
      : chunk_(pass.chunks[item]),
        row_(pass.tables.tensors[chunk_.tensor]),
        gradient_(pass.tables.gradients[chunk_.tensor]),
        far_(pass.outgrows_caches),
        ahead_(pass.prefetch_bytes) {
    const RuleSlot& slot = pass.tables.slots[chunk_.tensor];
    __builtin_memcpy(&formula_, slot.formula, sizeof(Formula));
    key_ = slot.dither_key;
    if constexpr (std::is_same_v<Real, double>) {
      factors_ = pass.tables.factors->wide;
    } else {
      factors_ = pass.tables.factors->narrow;
    }
    if (slot.maximize) factors_.rest = -factors_.rest;

    wanted_ = is_updated(pass.tables, chunk_.tensor);
  }

  FUSEDSTEP_INLINE bool wanted() const { return wanted_; }

  template <class Wave>
  FUSEDSTEP_INLINE void update(Wave wave) const {
    // Random bits are made for the spans of the whole tensor, so the loop follows those. A chunk of
    // a slice may begin `lead` values into a span, and then leaves that many out of its first.
    const auto start = static_cast<std::uint64_t>(row_.offset + chunk_.offset);
    const int lead = may_start_mid_span ? static_cast<int>(start % span_length) : 0;
    each_span(lead + chunk_.count, [&](int first, int length) FUSEDSTEP_INLINE_LAMBDA {
      const int skipped = first == 0 ? lead : 0;
      const int count = length - skipped;
      const std::int64_t at = chunk_.offset + (first + skipped - lead);
      const Dither dither = Dither(key_, (start + first) / span_length).skip(skipped);
      update_span(wave, at, count, dither, StateSpan<State>(row_.state[State], at)...);
      if constexpr (Storage::master != Storage::weights) {
        copy_span<Storage::weights>(wave, at, count);
      } else if constexpr (Storage::master == DataType::f32) {
        if (row_.copy == nullptr) return;
        if (row_.copy_type == DataType::bf16) return copy_span<DataType::bf16>(wave, at, count);
        copy_span<DataType::f16>(wave, at, count);
      }
    });
  }

  template <class Wave>
  FUSEDSTEP_INLINE void measure(Wave wave, Norm<Real>& weights, Norm<Real>& direction) const {
    for (bool more = true; more;) {
      Squares<Wave, Real> of_weights;
      Squares<Wave, Real> of_direction;
      each_span_of_norm(chunk_.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
        const std::int64_t at = chunk_.offset + first;
        const auto add = [&](const auto&... states) FUSEDSTEP_INLINE_LAMBDA {
          wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
            const auto heading = [&](auto grad, auto param, auto... state) FUSEDSTEP_INLINE_LAMBDA {
              return formula_.direction(Keep<!coded>{}, grad, param, state...);
            };
            const auto params = Stored<Storage::master>(row_.master, at).load(pack);
            of_weights.add(pack, params, weights.scale);
            of_direction.add(pack, map(heading, gradients(pack, at), params, states.load(pack)...),
                             direction.scale);
          });
        };
        add(StateSpan<State>(row_.state[State], at)...);
      });
      more = weights.wants_more(of_weights.total(wave));
      more = direction.wants_more(of_direction.total(wave)) || more;
    }
  }

 private:
  static constexpr bool coded = Storage::state == DataType::int8 && sizeof...(State) > 0;
  /// Slices with 8-bit state hold whole spans, and wider storages use no random bits.
  static constexpr bool may_start_mid_span = Storage::master == DataType::bf16 && !coded;

  template <std::size_t Index>
  using StateSpan = std::conditional_t<coded, Int8Block<Formula::states.state[Index].is_square>,
                                       Stored<Storage::state>>;

  /// Unscaled, clipped and, to maximize, negated.
  template <class Pack>
  FUSEDSTEP_INLINE auto gradients(Pack pack, std::int64_t at) const {
    auto values = Stored<Storage::weights>(gradient_, at).load(pack);
    return map([&](auto x) FUSEDSTEP_INLINE_LAMBDA { return x * factors_.lead * factors_.rest; },
               values);
  }

  template <class Wave, class... States>
  FUSEDSTEP_INLINE void update_span(Wave wave, std::int64_t at, int count, Dither dither,
                                    States... states) const {
    const Stored<Storage::master> weights(row_.master, at);
    // 8-bit state is held until its block's scale is known.
    // NOLINTNEXTLINE(misc-const-correctness): the other storages leave it unused
    [[maybe_unused]] typename Wave::template Held<std::uint32_t> held[coded ? sizeof...(State) : 1];
    if constexpr (coded) {
      if (count < span_length) ((held[State] = {}), ...);
    }
    wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
      const auto apply = [&](auto grads, auto params, auto... values) FUSEDSTEP_INLINE_LAMBDA {
        FUSEDSTEP_UNROLL
        for (int p = 0; p < grads.parts; ++p)
          formula_(Keep<!coded>{}, grads.part[p], params.part[p], values.part[p]...);
        const auto store = [&](const auto&... bits) FUSEDSTEP_INLINE_LAMBDA {
          weights.store(pack, params, bits...);
          if constexpr (coded) {
            (pack.set(held[State], states.to_hold(values)), ...);
          } else {
            (states.store(pack, values, bits...), ...);
          }
        };
        if constexpr (Storage::master == DataType::bf16) {
          store(dither(pack));
        } else {
          store();
        }
      };
      Stored<Storage::weights>(gradient_, at).prefetch(pack, ahead_);
      weights.prefetch(pack, ahead_);
      (states.prefetch(pack, ahead_), ...);
      apply(gradients(pack, at), weights.load(pack), states.load(pack)...);
    });
    if constexpr (coded)
      encode_state(wave, std::index_sequence<State...>(), held, count, dither, states...);
  }

  template <DataType Type, class Wave>
  FUSEDSTEP_INLINE void copy_span(Wave wave, std::int64_t at, int count) const {
    const float* weights = static_cast<const float*>(row_.master) + at;
    const Stored<Type> copy(row_.copy, at);
    // A call would cost the plain loop beside it some of its registers, even where none is made.
    if constexpr (std::is_same_v<Wave, SerialWave> && !coded) {
      round_span(wave, weights, copy, count, far_);
    } else {
      shared_round_span(wave, weights, copy, count, far_);
    }
  }

  Chunk chunk_;
  TensorRow row_;
  const void* gradient_;
  bool far_;
  std::int64_t ahead_;
  Formula formula_;
  GradientFactors<Real> factors_;
  std::uint64_t key_;
  bool wanted_;
};

template <class Formula, class Storage>
struct UpdateBody {
  using HasTeams = void;

  PassArgs pass;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    ChunkWork<Formula, Storage> work(pass, item);  // NOLINT(misc-const-correctness): as `Batch`
    if (work.wanted()) work.update(wave);
  }
};

template <class Formula, class Storage>
struct MeasureBody {
  MeasureArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // NOLINTNEXTLINE(misc-const-correctness): as for a `Batch`
    ChunkWork<Formula, Storage> work(args.pass, item);
    if (!work.wanted()) return;
    Norm<RealOf<Storage::master>> weights;
    Norm<RealOf<Storage::master>> direction;
    work.measure(wave, weights, direction);
    if (!wave.leader()) return;
    args.weight_norms[item] = weights.value();
    args.direction_norms[item] = direction.value();
  }
};

/// Calls `visitor.operator()<Formula, Storage>()` for a pass.
template <class Visitor>
void visit_pass(const PassArgs& pass, const Visitor& visitor) {
  Rules::visit(pass.rule, [&]<class Rule>() {
    Storages::visit(pass.storage, [&]<class Storage>() {
      visitor.template operator()<FormulaOf<Rule, RealOf<Storage::master>>, Storage>();
    });
  });
}

template <class Action>
void with_body(const UpdateArgs& args, const Action& action) {
  visit_pass(args.pass, [&]<class Formula, class Storage>() {
    action(UpdateBody<Formula, Storage>{args.pass});
  });
}

template <class Action>
void with_body(const MeasureArgs& args, const Action& action) {
  visit_pass(args.pass, [&]<class Formula, class Storage>() {
    if constexpr (ScaledByTensor<Formula>) action(MeasureBody<Formula, Storage>{args});
  });
}

template void run(ThisBackend, const Work&, const UpdateArgs&);
template void run(ThisBackend, const Work&, const MeasureArgs&);

}  // namespace fusedstep::detail
