#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/elementary.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

// The two ends of a perceptron: samples go in, and scores come out.
namespace fusedstep::detail {

struct PickBody {
  PickArgs args;

  /// `to` lies together, and `from` too, so that this loop is vectorised.
  template <class Wave, class Word>
  FUSEDSTEP_INLINE void standardise(Wave wave, const Word* from, float* to) const {
    each_span(static_cast<int>(args.width), [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
      const auto input = [&](auto word) FUSEDSTEP_INLINE_LAMBDA {
        if constexpr (sizeof(Word) == 1) {
          return rounded_to(args.rounding, (to_float(word) - args.set.shift) * args.set.factor);
        } else {
          return rounded_to(args.rounding, (word - args.set.shift) * args.set.factor);
        }
      };
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        pack.store(to + first, map(input, pack.load(from + first)));
      });
    });
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const std::int64_t begin = item * PickArgs::item_samples;
    const std::int64_t end = min(begin + PickArgs::item_samples, args.samples);
    for (std::int64_t sample = begin; sample < end; ++sample) {
      const std::int64_t first = args.picks[sample] * args.width;
      float* const to = args.by_sample.at(0, sample);
      if (args.set.in_bytes) {
        standardise(wave, static_cast<const std::uint8_t*>(args.set.values) + first, to);
      } else {
        standardise(wave, static_cast<const float*>(args.set.values) + first, to);
      }
    }
    wave.synchronise();
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      const std::int64_t last = args.width * (lane + 1) / lanes;
      for (std::int64_t feature = args.width * lane / lanes; feature < last; ++feature) {
        for (std::int64_t sample = begin; sample < end; ++sample)
          *args.by_feature.at(feature, sample) = *args.by_sample.at(feature, sample);
      }
    });
  }
};

struct LossBody {
  LossArgs args;

  FUSEDSTEP_INLINE void score(std::int64_t sample) const {
    const auto output = [&](std::int64_t c)
                            FUSEDSTEP_INLINE_LAMBDA { return *args.outputs.at(c, sample); };
    std::int64_t best = 0;
    for (std::int64_t c = 1; c < args.classes; ++c) best = output(c) > output(best) ? c : best;
    const float top = output(best);
    float sum = 0;
    for (std::int64_t c = 0; c < args.classes; ++c)
      sum += *args.slopes.at(c, sample) = exponential(output(c) - top);

    const std::int64_t label = args.labels[args.picks[sample]];
    args.scores[sample] = {logarithm(sum) - (output(label) - top), best == label ? 1 : 0};
    for (std::int64_t c = 0; c < args.classes; ++c) {
      float& slope = *args.slopes.at(c, sample);
      slope = rounded_to(args.rounding, (slope / sum - (c == label ? 1.0F : 0.0F)) * args.scale);
    }
  }

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    wave.each_lane([&](int lane) FUSEDSTEP_INLINE_LAMBDA {
      if (item * lanes + lane < args.samples) score(item * lanes + lane);
    });
  }
};

template <class Action>
void with_body(const PickArgs& args, const Action& action) {
  action(PickBody{args});
}

template <class Action>
void with_body(const LossArgs& args, const Action& action) {
  action(LossBody{args});
}

template void run(ThisBackend, const Work&, const PickArgs&);
template void run(ThisBackend, const Work&, const LossArgs&);

}  // namespace fusedstep::detail
