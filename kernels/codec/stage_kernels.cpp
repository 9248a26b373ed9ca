#include <fusedstep/kernels/codec/codecs.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/tree_sum.hpp>

namespace fusedstep::detail {

/// A block, placed within its run.
struct Block {
  Chunk chunk;
  BlockPlace place;
  float* result;

  FUSEDSTEP_INLINE Block(const BlockRun& run, std::int64_t index)
      : chunk(run.blocks[index]),
        place{run.places[index].value - run.start.value, run.places[index].wire - run.start.wire},
        result(run.results[chunk.tensor]) {}
};

/// A codec without residuals is given null, which must not be offset.
template <class Codec>
FUSEDSTEP_INLINE float* residual_at(float* residuals, std::int64_t offset) {
  return Codec::lossy ? residuals + offset : nullptr;
}

template <class Codec, class Wave>
FUSEDSTEP_INLINE Batch<Wave> decode_batch(Wave wave, const Block& block, const std::byte* message,
                                          int first) {
  return make_batch<Wave>(first, [&](int row) FUSEDSTEP_INLINE_LAMBDA {
    return Codec::decode(wave, block.chunk.count, message + block.place.wire, row);
  });
}

/// The source of stage 1.
template <class Wave>
struct GradientRows {
  Wave wave;
  const float* values;
  int count;

  FUSEDSTEP_INLINE Batch<Wave> operator()(int first) const {
    return load_batch(wave, values, first, count);
  }
  FUSEDSTEP_INLINE void prefetch(int row) const { wave.prefetch(values, row); }
};

template <class Codec>
struct EncodeBody {
  EncodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const std::int64_t worker = item < args.run.count ? 0 : item / args.run.count;
    const Block block(args.run, item - worker * args.run.count);
    const float* tensor = args.gradients.first[worker * args.gradients.stride + block.chunk.tensor];
    if (block.result == nullptr) return;

    const GradientRows<Wave> source{wave, tensor != nullptr ? tensor + block.chunk.offset : nullptr,
                                    tensor != nullptr ? block.chunk.count : 0};
    Codec::encode(wave, block.chunk.count, source,
                  residual_at<Codec>(args.residuals.first,
                                     worker * args.residuals.stride + block.place.value),
                  args.messages.first + worker * args.messages.stride + block.place.wire);
  }
};

/// The source of stage 3: the sum of all workers' messages for a block, divided.
template <class Codec, class Wave>
struct SummedRows {
  Wave wave;
  const ReduceArgs& args;
  const Block& block;

  FUSEDSTEP_INLINE const std::byte* message_of(int worker) const {
    const int local = worker - args.first_local;
    if (local >= 0 && local < args.local_count) return args.local.first + local * args.local.stride;
    return args.remote.first +
           (local < 0 ? worker : worker - args.local_count) * args.remote.stride;
  }

  FUSEDSTEP_INLINE Batch<Wave> operator()(int first) const {
    Batch<Wave> sums = tree_sum(args.workers, [&](int worker) FUSEDSTEP_INLINE_LAMBDA {
      return decode_batch<Codec>(wave, block, message_of(worker), first);
    });
    if (args.divisor == 1.0F) return sums;
    const auto divide = [&](auto x) FUSEDSTEP_INLINE_LAMBDA { return x / args.divisor; };
    return map([&](const auto& row) FUSEDSTEP_INLINE_LAMBDA { return map(divide, row); }, sums);
  }

  /// Messages have just been written or received, so they are in the caches.
  FUSEDSTEP_INLINE void prefetch(int /*row*/) const {}
};

template <class Codec>
struct ReduceBody {
  ReduceArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Block block(args.run, item);
    if (block.result == nullptr) return;

    const SummedRows<Codec, Wave> source{wave, args, block};
    Codec::encode(wave, block.chunk.count, source,
                  residual_at<Codec>(args.residual, block.place.value),
                  args.message + block.place.wire);
  }
};

template <class Codec>
struct DecodeBody {
  DecodeArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Block block(args.run, item);
    if (block.result == nullptr) return;

    float* result = block.result + block.chunk.offset;
    store_rows(wave, result, block.chunk.count, [&](int first) FUSEDSTEP_INLINE_LAMBDA {
      wave.prefetch(result, first + Codec::block / lanes);
      return decode_batch<Codec>(wave, block, args.message, first);
    });
  }
};

template <class Action>
void with_body(const EncodeArgs& args, const Action& action) {
  Codecs::visit(args.run.codec, [&]<class Codec>() { action(EncodeBody<Codec>{args}); });
}

template <class Action>
void with_body(const ReduceArgs& args, const Action& action) {
  Codecs::visit(args.run.codec, [&]<class Codec>() { action(ReduceBody<Codec>{args}); });
}

template <class Action>
void with_body(const DecodeArgs& args, const Action& action) {
  Codecs::visit(args.run.codec, [&]<class Codec>() { action(DecodeBody<Codec>{args}); });
}

template void run(ThisBackend, const Work&, const EncodeArgs&);
template void run(ThisBackend, const Work&, const ReduceArgs&);
template void run(ThisBackend, const Work&, const DecodeArgs&);

}  // namespace fusedstep::detail
