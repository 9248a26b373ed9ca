#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/elementary.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

// The kernels at the two ends of a perceptron, which gather its inputs and compute its loss.
namespace fusedstep::detail {

struct GatherBody {
  GatherArgs args;

  /// Standardises one sample. Both arrays are contiguous, so the loop is vectorised.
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
    const std::int64_t begin = item * GatherArgs::item_samples;
    const std::int64_t end = min(begin + GatherArgs::item_samples, args.samples);
    for (std::int64_t sample = begin; sample < end; ++sample) {
      const std::int64_t first = args.indices[sample] * args.width;
      float* const to = args.by_sample.at(0, sample);
      if (args.set.is_uint8) {
        standardise(wave, static_cast<const std::uint8_t*>(args.set.values) + first, to);
      } else {
        standardise(wave, static_cast<const float*>(args.set.values) + first, to);
      }
    }
    // The lanes then transpose the samples, each for its own range of the features.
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

  /// With p = softmax(logits), the loss is -log(p[label]) and its gradient is p - one_hot(label).
  /// The largest logit is subtracted first, so that no exponential overflows.
  FUSEDSTEP_INLINE void score(std::int64_t sample) const {
    const auto logit = [&](std::int64_t c)
                           FUSEDSTEP_INLINE_LAMBDA { return *args.logits.at(c, sample); };
    std::int64_t best = 0;
    for (std::int64_t c = 1; c < args.classes; ++c) best = logit(c) > logit(best) ? c : best;
    const float top = logit(best);
    float sum = 0;
    for (std::int64_t c = 0; c < args.classes; ++c)
      sum += *args.grad_logits.at(c, sample) = exponential(logit(c) - top);

    const std::int64_t label = args.labels[args.indices[sample]];
    args.scores[sample] = {.loss = logarithm(sum) - (logit(label) - top),
                           .correct = best == label ? 1 : 0};
    for (std::int64_t c = 0; c < args.classes; ++c) {
      float& grad = *args.grad_logits.at(c, sample);
      grad = rounded_to(args.rounding, (grad / sum - (c == label ? 1.0F : 0.0F)) * args.loss_scale);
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
void with_body(const GatherArgs& args, const Action& action) {
  action(GatherBody{args});
}

template <class Action>
void with_body(const LossArgs& args, const Action& action) {
  action(LossBody{args});
}

template void run(ThisBackend, const Work&, const GatherArgs&);
template void run(ThisBackend, const Work&, const LossArgs&);

}  // namespace fusedstep::detail
