// The update kernel, which joins a rule's formula (rule.hpp) to a storage (storage.hpp). It is
// compiled once for each pair of them and each back end, and passes over memory once.
//
// The work is divided three times. A launch has one item for each chunk of a tensor. A wave takes
// its chunk in spans of 128 values, which are the unit of random bits and of 8-bit blocks. Each of
// the wave's threads takes its part of a span in packs, which are what it holds in registers.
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

/// Whether vectors are so wide that the set-up of a span takes a notable part of its time.
#if FUSEDSTEP_VECTOR_BYTES >= 32
inline constexpr bool has_wide_vectors = true;
#else
inline constexpr bool has_wide_vectors = false;
#endif

/// Rounds a span of f32 weights to their 16-bit copy. The weights have just been updated, so they
/// are still in the cache.
template <class Wave, DataType Type>
FUSEDSTEP_INLINE void round_span(Wave wave, const float* weights, Stored<Type> copy, int count,
                                 bool non_temporal) {
  wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
    copy.overwrite(pack, pack.load(weights), non_temporal);
  });
}

/// Wraps `round_span` in a function that all rules call, which saves build time.
template <class Wave, DataType Type>
FUSEDSTEP_SHARED_LOOP void shared_round_span(Wave wave, const float* weights, Stored<Type> copy,
                                             int count, bool non_temporal) {
  round_span(wave, weights, copy, count, non_temporal);
}

/// Quantizes one span of each array of 8-bit state. `pending` has the span's new values for each
/// array, and `blocks` has the `Int8Block` that they go to.
template <class Wave, std::size_t... State, class Pending, class... Blocks>
FUSEDSTEP_SHARED_LOOP void encode_state(Wave wave, std::index_sequence<State...> /*all*/,
                                        Pending* __restrict pending, int count, Dither dither,
                                        Blocks... blocks) {
  const float factors[] = {blocks.choose_scale(wave, pending[State], count)...};
  wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
    auto bits = dither(pack);
    (blocks.encode(pack, pack.get(pending[State]), factors[State], bits), ...);
  });
}

template <class Formula, class Storage, class = std::make_index_sequence<Formula::states.count>>
class ChunkWork;

/// Does the work on one chunk, with a copy of all that the step's tables say about its tensor.
/// `State` numbers the formula's arrays of state, so an expression with `State...` repeats for each
/// of them. In the functions, `at` is the position of a span's first value in the tensor's arrays.
template <class Formula, class Storage, std::size_t... State>
class ChunkWork<Formula, Storage, std::index_sequence<State...>> {
 public:
  using Real = RealOf<Storage::master>;

  /// Reads all tables before it tests any value, so that a GPU waits for memory only once.
  FUSEDSTEP_INLINE ChunkWork(const PassArgs& pass, std::int64_t item)
      : chunk_(pass.chunks[item]),
        row_(pass.tables.tensors[chunk_.tensor]),
        gradient_(pass.tables.gradients[chunk_.tensor]),
        non_temporal_(pass.non_temporal),
        prefetch_bytes_(pass.prefetch_bytes) {
    const StepScalars& scalars = pass.tables.scalars[chunk_.tensor];
    __builtin_memcpy(&formula_, scalars.formula, sizeof(Formula));
    key_ = scalars.dither_key;
    if constexpr (std::is_same_v<Real, double>) {
      factors_ = pass.tables.factors->f64;
    } else {
      factors_ = pass.tables.factors->f32;
    }
    if (scalars.maximize) factors_.second = -factors_.second;

    is_active_ = is_updated(pass.tables, chunk_.tensor);
  }

  /// Returns whether the step updates this tensor. If it does not, the scalars are not valid.
  FUSEDSTEP_INLINE bool is_active() const { return is_active_; }

  /// Updates the chunk's weights and state, and writes the 16-bit copy of the weights if there is
  /// one.
  template <class Wave>
  FUSEDSTEP_INLINE void update(Wave wave) const {
    // Random bits belong to the spans of the whole tensor, so the loop follows those. A chunk of a
    // slice may begin `skipped` values into such a span. For example, 200 values at offset 100 are
    // taken as 28, 128 and 44 values, and the first 28 use the last 28 random numbers of span 0.
    for (int first = 0; first < chunk_.count;) {
      const std::int64_t at = chunk_.offset + first;
      const auto in_whole = static_cast<std::uint64_t>(row_.offset + at);
      const int skipped = may_start_mid_span ? static_cast<int>(in_whole % span_length) : 0;
      const int count = min(chunk_.count - first, span_length - skipped);
      if constexpr (has_whole_span_loop) {
        if (count == span_length && factors_.first == 1) {
          first = update_whole_spans(wave, first);
          continue;
        }
      }
      Dither dither(key_, in_whole / span_length);
      if (skipped > 0) dither = dither.skip(skipped);
      update_span(wave, at, count, dither, StateSpan<State>(row_.state[State], at)...);
      copy_span_if_any(wave, at, count);
      first += span_length - skipped;
    }
  }

  /// Takes the norms of the chunk's weights and of its update direction, for a trust ratio. It
  /// writes nothing, so `update` computes the new state again. The chunk is read a second time if a
  /// sum of squares overflows or underflows.
  template <class Wave>
  FUSEDSTEP_INLINE void take_norms(Wave wave, Norm<Real>& weights, Norm<Real>& direction) const {
    for (bool repeat = true; repeat;) {
      SumOfSquares<Wave, Real> weight_squares;
      SumOfSquares<Wave, Real> direction_squares;
      each_span_of_norm(chunk_.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
        const std::int64_t at = chunk_.offset + first;
        wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
          const auto params = Stored<Storage::master>(row_.master, at).load(pack);
          weight_squares.add(pack, params, weights.scale);
          direction_squares.add(pack, directions(pack, at, params), direction.scale);
        });
      });
      repeat = weights.needs_rescaling(weight_squares.total(wave));
      repeat = direction.needs_rescaling(direction_squares.total(wave)) || repeat;
    }
  }

 private:
  static constexpr bool has_int8_state = Storage::state == DataType::int8 && sizeof...(State) > 0;
  static constexpr bool is_all_bf16 = Storage::master == DataType::bf16 && !has_int8_state;
  /// A slice with 8-bit state holds whole spans, and f32 or f64 storage uses no random bits.
  static constexpr bool may_start_mid_span = is_all_bf16;
  /// Narrow state is bound by arithmetic. The other storages wait for memory, so a second loop
  /// would only slow their build.
  static constexpr bool has_whole_span_loop = has_wide_vectors && (is_all_bf16 || has_int8_state);

  /// 8-bit state cannot hold a subnormal, so it needs no flushing.
  using FlushState = Flush<!has_int8_state>;

  /// Loads and stores one span of the array of state with this index.
  template <std::size_t Index>
  using StateSpan =
      std::conditional_t<has_int8_state, Int8Block<Formula::states.state[Index].is_square>,
                         Stored<Storage::state>>;

  /// Loads a pack of gradients, unscaled, clipped and, with `maximize`, negated.
  template <class Pack>
  FUSEDSTEP_INLINE auto gradients(Pack pack, std::int64_t at) const {
    auto values = Stored<Storage::weights>(gradient_, at).load(pack);
    return map([&](auto x) FUSEDSTEP_INLINE_LAMBDA { return x * factors_.first * factors_.second; },
               values);
  }

  /// Returns the update direction of a pack, before the learning rate is applied.
  template <class Pack, class Values>
  FUSEDSTEP_INLINE auto directions(Pack pack, std::int64_t at, const Values& params) const {
    const auto direction = [&](auto grad, auto param, auto... state) FUSEDSTEP_INLINE_LAMBDA {
      return formula_.direction(FlushState{}, grad, param, state...);
    };
    return map(direction, gradients(pack, at), params,
               StateSpan<State>(row_.state[State], at).load(pack)...);
  }

  /// Does the work of `update` for the whole spans from value `first` of the chunk on, and returns
  /// where they end. It needs no tests for short spans, and `factors_.first` must be 1.
  template <class Wave>
  FUSEDSTEP_INLINE int update_whole_spans(Wave wave, int first) const {
    ChunkWork work = *this;
    work.factors_.first = 1;  // The compiler drops a multiplication by this constant.
    auto span = static_cast<std::uint64_t>(row_.offset + chunk_.offset + first) / span_length;
    for (; first + span_length <= chunk_.count; first += span_length, ++span) {
      const std::int64_t at = chunk_.offset + first;
      work.update_span(wave, at, span_length, Dither(key_, span),
                       StateSpan<State>(row_.state[State], at)...);
      copy_span_if_any(wave, at, span_length);
    }
    return first;
  }

  /// Returns the form of a pack that loads and stores this storage's arrays fastest.
  template <class Pack>
  FUSEDSTEP_INLINE static auto fastest_form(Pack pack) {
    if constexpr (is_all_bf16) {
      return in_any_order(pack);
    } else {
      return pack;
    }
  }

  /// Updates the first `count` values of a span. `state_spans` has a `StateSpan` for each array.
  template <class Wave, class... Spans>
  FUSEDSTEP_INLINE void update_span(Wave wave, std::int64_t at, int count, Dither dither,
                                    Spans... state_spans) const {
    const Stored<Storage::master> weights(row_.master, at);
    // New 8-bit state waits here until its block's scale is known. A short block has zeros behind
    // its values, which leave the scale alone.
    using Pending = typename Wave::template SpanArray<std::uint32_t>;
    // NOLINTNEXTLINE(misc-const-correctness): the other storages leave it unused
    [[maybe_unused]] Pending pending[has_int8_state ? sizeof...(State) : 1];
    if constexpr (has_int8_state) {
      if (count < span_length) ((pending[State] = {}), ...);
    }
    wave.each_pack(count, [&](auto plain_pack) FUSEDSTEP_INLINE_LAMBDA {
      const auto pack = fastest_form(plain_pack);
      Stored<Storage::weights>(gradient_, at).prefetch(pack, prefetch_bytes_);
      weights.prefetch(pack, prefetch_bytes_);
      (state_spans.prefetch(pack, prefetch_bytes_), ...);
      update_pack(pack, dither, weights, state_spans..., pending, gradients(pack, at),
                  weights.load(pack), state_spans.load(pack)...);
    });
    if constexpr (has_int8_state)
      encode_state(wave, std::index_sequence<State...>(), pending, count, dither, state_spans...);
  }

  /// Applies the formula to the loaded values of one pack, and stores the results.
  template <class Pack, class Pending, class Values, class... States>
  FUSEDSTEP_INLINE void update_pack(Pack pack, Dither dither, Stored<Storage::master> weights,
                                    const StateSpan<State>&... state_spans,
                                    [[maybe_unused]] Pending* pending, Values grads, Values params,
                                    States... states) const {
    FUSEDSTEP_UNROLL
    for (int p = 0; p < Values::parts; ++p)
      formula_(FlushState{}, grads.part[p], params.part[p], states.part[p]...);
    store(pack, dither, weights, params);
    if constexpr (has_int8_state) {
      (pack.set(pending[State], state_spans.to_pending(states)), ...);
    } else {
      (store(pack, dither, state_spans, states), ...);
    }
  }

  /// Stores a pack, with stochastic rounding if it is kept in bf16.
  template <class Pack, DataType Type, class Values>
  FUSEDSTEP_INLINE static void store(Pack pack, [[maybe_unused]] Dither dither, Stored<Type> span,
                                     const Values& values) {
    if constexpr (Type == DataType::bf16) {
      span.store(pack, values, dither(pack));
    } else {
      span.store(pack, values);
    }
  }

  /// Writes a span of the 16-bit copy, if the tensor has one. For weights that have a master, the
  /// copy is the caller's tensor.
  template <class Wave>
  FUSEDSTEP_INLINE void copy_span_if_any([[maybe_unused]] Wave wave,
                                         [[maybe_unused]] std::int64_t at,
                                         [[maybe_unused]] int count) const {
    if constexpr (Storage::master != Storage::weights) {
      copy_span<Storage::weights>(wave, at, count);
    } else if constexpr (Storage::master == DataType::f32) {
      if (row_.copy == nullptr) return;
      if (row_.copy_type == DataType::bf16) return copy_span<DataType::bf16>(wave, at, count);
      copy_span<DataType::f16>(wave, at, count);
    }
  }

  template <DataType Type, class Wave>
  FUSEDSTEP_INLINE void copy_span(Wave wave, std::int64_t at, int count) const {
    const float* weights = static_cast<const float*>(row_.master) + at;
    const Stored<Type> copy(row_.copy, at);
    // A call would take registers from the scalar update loop, even for tensors without a copy.
    if constexpr (std::is_same_v<Wave, SerialWave> && !has_int8_state) {
      round_span(wave, weights, copy, count, non_temporal_);
    } else {
      shared_round_span(wave, weights, copy, count, non_temporal_);
    }
  }

  Chunk chunk_;
  TensorRow row_;
  const void* gradient_;
  bool non_temporal_;
  std::int64_t prefetch_bytes_;
  Formula formula_;
  GradientFactors<Real> factors_;
  std::uint64_t key_;
  bool is_active_;
};

/// The body of the kernel of `UpdateArgs`.
template <class Formula, class Storage>
struct UpdateBody {
  /// On a GPU, this kernel can also be launched through Kokkos's team policy.
  using HasTeams = void;

  PassArgs pass;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // NOLINTNEXTLINE(misc-const-correctness): GCC would copy a const one through memory
    ChunkWork<Formula, Storage> work(pass, item);
    if (work.is_active()) work.update(wave);
  }
};

/// The body of the kernel of `TrustNormArgs`.
template <class Formula, class Storage>
struct TrustNormBody {
  TrustNormArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // NOLINTNEXTLINE(misc-const-correctness): GCC would copy a const one through memory
    ChunkWork<Formula, Storage> work(args.pass, item);
    if (!work.is_active()) return;
    Norm<RealOf<Storage::master>> weights;
    Norm<RealOf<Storage::master>> direction;
    work.take_norms(wave, weights, direction);
    if (!wave.leader()) return;
    args.weight_norms[item] = weights.value();
    args.direction_norms[item] = direction.value();
  }
};

/// Calls `visitor.operator()<Formula, Storage>()` with the types that a pass names by number.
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
void with_body(const TrustNormArgs& args, const Action& action) {
  visit_pass(args.pass, [&]<class Formula, class Storage>() {
    if constexpr (HasTrustRatio<Formula>) action(TrustNormBody<Formula, Storage>{args});
  });
}

template void run(ThisBackend, const Work&, const UpdateArgs&);
template void run(ThisBackend, const Work&, const TrustNormArgs&);

}  // namespace fusedstep::detail
