#include <fusedstep/kernels/core/random.hpp>
#include <fusedstep/kernels/dense/quadratic_objective.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/norm.hpp>

namespace fusedstep::detail {

struct QuadraticBody {
  /// These numbers keep the two random streams apart from each other and from those of rounding.
  static constexpr std::uint32_t target_stream = 5, noise_stream = 6;

  QuadraticArgs args;

  /// Maps 16 random bits to a value that is uniform between -1/32 and 1/32.
  template <class Bits>
  FUSEDSTEP_INLINE static auto centred(Bits bits) {
    return (to_float(bits) - 32767.5F) * 0x1p-20F;
  }

  /// Scores a chunk's weights and writes their gradients, in one pass. The targets and the noise
  /// are generated on the way, and never stored.
  template <DataType Type, class Wave>
  FUSEDSTEP_INLINE QuadraticScore process(Wave wave, const Chunk& chunk) const {
    const std::uint64_t target_key = philox_key(args.seed, target_stream, chunk.tensor, 0);
    const std::uint64_t noise_key =
        philox_key(args.seed, noise_stream + 256 * args.worker, chunk.tensor, args.step);
    auto* const gradient =
        args.gradients != nullptr ? static_cast<float*>(args.gradients[chunk.tensor]) : nullptr;
    const float noise_factor = sqrt(args.samples);
    const auto gradient_of = [&](auto distance, auto noise) FUSEDSTEP_INLINE_LAMBDA {
      return (distance * args.samples + centred(noise) * noise_factor) * args.loss_scale;
    };
    const auto same_sign = [](auto weight, auto target) FUSEDSTEP_INLINE_LAMBDA {
      return weight * target > 0 ? splat<decltype(weight)>(1.0F) : decltype(weight){};
    };
    SumOfSquares<Wave, float> squared_distance;
    // This sum adds zeros and ones, which are their own squares.
    SumOfSquares<Wave, float> matching_signs;
    each_span(chunk.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t offset = chunk.offset + first;
      const Stored<Type> span(args.weights[chunk.tensor].data, offset);
      const Dither target_bits(target_key, offset / span_length);
      const Dither noise(noise_key, offset / span_length);
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        const auto weights = span.load(pack);
        const auto targets =
            map([](auto bits) FUSEDSTEP_INLINE_LAMBDA { return centred(bits); }, target_bits(pack));
        const auto distances =
            map([](auto a, auto b) FUSEDSTEP_INLINE_LAMBDA { return a - b; }, weights, targets);
        squared_distance.add(pack, distances, 1);
        matching_signs.add(pack, map(same_sign, weights, targets), 1);
        if (gradient != nullptr)
          pack.store(gradient + offset, map(gradient_of, distances, noise(pack)));
      });
    });
    return {.squared_distance = static_cast<double>(squared_distance.total(wave)),
            .matching_signs = static_cast<double>(matching_signs.total(wave))};
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Chunk chunk = args.chunks[item];
    visit_float_type(args.weights[chunk.tensor].type, [&]<DataType Type>() FUSEDSTEP_INLINE_LAMBDA {
      if constexpr (Type != DataType::f64) {
        const QuadraticScore score = process<Type>(wave, chunk);
        if (wave.leader()) args.scores[item] = score;
      }
    });
  }
};

template <class Action>
void with_body(const QuadraticArgs& args, const Action& action) {
  action(QuadraticBody{args});
}

template void run(ThisBackend, const Work&, const QuadraticArgs&);

}  // namespace fusedstep::detail
