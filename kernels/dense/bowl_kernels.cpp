#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/dense/bowl.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {

struct BowlBody {
  static constexpr std::uint32_t for_targets = 5, for_noise = 6;

  BowlArgs args;

  template <class Bits>
  FUSEDSTEP_INLINE static auto centred(Bits dither) {
    return (to_float(dither) - 32767.5F) * 0x1p-20F;
  }

  template <DataType Type, class Wave>
  FUSEDSTEP_INLINE BowlScore descend(Wave wave, const Chunk& chunk) const {
    const BowlDraw& draw = args.draw;
    const std::uint64_t target_key = philox_key(args.seed, for_targets, chunk.tensor, 0);
    const std::uint64_t noise_key =
        philox_key(args.seed, for_noise + 256 * draw.worker, chunk.tensor, draw.step);
    auto* const gradient = static_cast<float*>(args.gradients[chunk.tensor]);
    const float spread = sqrt(draw.samples);
    const auto slope = [&](auto distance, auto noise) FUSEDSTEP_INLINE_LAMBDA {
      return (distance * draw.samples + centred(noise) * spread) * draw.scale;
    };
    const auto agrees = [](auto weight, auto target) FUSEDSTEP_INLINE_LAMBDA {
      return weight * target > 0 ? splat<decltype(weight)>(1.0F) : decltype(weight){};
    };
    Squares<Wave, float> squares;
    Squares<Wave, float> right;
    each_span(chunk.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t offset = chunk.offset + first;
      const Stored<Type> span(args.rows[chunk.tensor].weights, offset);
      const Dither target_bits(target_key, offset / span_length);
      const Dither noise(noise_key, offset / span_length);
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        const auto weights = span.load(pack);
        const auto targets =
            map([](auto bits) FUSEDSTEP_INLINE_LAMBDA { return centred(bits); }, target_bits(pack));
        const auto distances =
            map([](auto a, auto b) FUSEDSTEP_INLINE_LAMBDA { return a - b; }, weights, targets);
        squares.add(pack, distances, 1);
        right.add(pack, map(agrees, weights, targets), 1);
        if (gradient != nullptr) pack.store(gradient + offset, map(slope, distances, noise(pack)));
      });
    });
    return {static_cast<double>(squares.total(wave)), static_cast<double>(right.total(wave))};
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Chunk chunk = args.chunks[item];
    visit_float_type(args.rows[chunk.tensor].type, [&]<DataType Type>() FUSEDSTEP_INLINE_LAMBDA {
      if constexpr (Type != DataType::f64) {
        const BowlScore score = descend<Type>(wave, chunk);
        if (wave.leader()) args.scores[item] = score;
      }
    });
  }
};

template <class Action>
void with_body(const BowlArgs& args, const Action& action) {
  action(BowlBody{args});
}

template void run(ThisBackend, const Work&, const BowlArgs&);

}  // namespace fusedstep::detail
