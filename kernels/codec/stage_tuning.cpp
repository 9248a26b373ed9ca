#include <algorithm>
#include <memory>
#include <string>

#include <fusedstep/kernels/codec/stage_tuning.hpp>
#include <fusedstep/kernels/core/autotuner.hpp>

namespace fusedstep::detail {
namespace {

/// Runs a codec's kernels on scratch memory, with residuals if the codec is lossy.
class StageTrial {
 public:
  StageTrial(const Executor& executor, const CodecInfo& codec, const Encoding& encoding,
             DataType type, Scratch& scratch)
      : layout_(scratch.sizes(), codec, encoding, {}, type),
        stages_(layout_, tune_stages(executor, layout_, encoding, true)),
        options_{.sign_mode = encoding.sign_mode,
                 .rounding = encoding.rounding,
                 .seed = 0,
                 .step = 0,
                 .first_sender = 0},
        type_(type),
        scratch_(scratch) {
    source_ = scratch.noise(type).front().data();
    message_ = new_message();
    if (codec.lossy)
      residual_ = static_cast<std::byte*>(scratch.zeros(layout_.type()).front().data());
    encode();
  }

  // Each of these allocates what only its kernel needs, and returns what runs that kernel.

  KernelSpec::Run plan_encode() {
    return [this] { encode(); };
  }

  KernelSpec::Run plan_decode() {
    return [this, result = scratch_.zeros(type_).front().data()] {
      stages_.launch("fusedstep::codec::decode", layout_.all(),
                     DecodeArgs{.run = {},
                                .messages = {.local = {message_}},
                                .results = &result,
                                .non_temporal = stages_.streams_results(),
                                .types = types()});
    };
  }

  /// The sum is that of two senders, who have sent the same message.
  KernelSpec::Run plan_reduce() {
    return [this, sum = new_message()] {
      stages_.launch("fusedstep::codec::reduce", layout_.all(),
                     ReduceArgs{.run = {},
                                .options = options_,
                                .messages = {.count = 2, .local = {message_}, .remote = {message_}},
                                .residual = residual_,
                                .message = sum});
    };
  }

 private:
  const DataType* types() const { return is_16_bit(type_) ? &type_ : nullptr; }
  std::byte* new_message() { return scratch_.bytes(layout_.extent(layout_.all()).wire).data(); }

  void encode() {
    stages_.launch("fusedstep::codec::encode", layout_.all(),
                   EncodeArgs{.run = {},
                              .options = options_,
                              .tensors = {&source_},
                              .flat = nullptr,
                              .residuals = {residual_},
                              .messages = {message_},
                              .types = types()});
  }

  Layout layout_;
  StageLauncher stages_;
  EncodeOptions options_;
  DataType type_;
  Scratch& scratch_;
  void* source_ = nullptr;
  std::byte* message_ = nullptr;
  std::byte* residual_ = nullptr;
};

}  // namespace

std::vector<TunedKernel> tune_stages(const Executor& executor, const Layout& layout,
                                     Encoding encoding, bool reduces) {
  // If any tensor is compressed, that codec's kernels decide for the uncompressed ones too.
  const CodecInfo& codec =
      codec_table()[std::ranges::max(layout.rows(), {}, &LayoutRow::codec).codec];
  if (!codec.lossy) encoding = {};
  encoding.exact_below = 0;
  const std::int64_t values = layout.extent(layout.all()).value;
  std::string variant(codec.name);
  for (const std::int64_t part : {static_cast<std::int64_t>(layout.wire_type()), encoding.block,
                                  static_cast<std::int64_t>(encoding.sign_mode),
                                  static_cast<std::int64_t>(encoding.rounding)})
    variant += ' ' + std::to_string(part);

  std::vector<TunedKernel> kernels;
  const auto add = [&](const std::string& name, KernelSpec::Run (StageTrial::*plan)()) {
    const auto plan_trial = [&](const Executor& candidate, Scratch& scratch) -> KernelSpec::Run {
      const auto trial =
          std::make_shared<StageTrial>(candidate, codec, encoding, layout.wire_type(), scratch);
      return [trial, run = (*trial.*plan)()] { run(); };
    };
    // Threads take pieces, whatever tensor they belong to, so the trials need only one tensor.
    kernels.push_back(Autotuner::of_process().tune(
        executor,
        {.name = name,
         .variant = name + ' ' + variant,
         .tensors = 1,
         .values = values,
         .bytes = 2 * byte_size(layout.wire_type(), values),  // The sources and the results.
         .is_divisible = layout.all().count() > StageLauncher::min_pieces_per_thread,
         .overwrites = plan == &StageTrial::plan_decode,
         .plan_trial = plan_trial}));
  };
  add("encode", &StageTrial::plan_encode);
  add("decode", &StageTrial::plan_decode);
  if (reduces) add("reduce", &StageTrial::plan_reduce);
  return kernels;
}

}  // namespace fusedstep::detail
