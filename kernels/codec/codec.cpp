#include <utility>

#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/codec/stage_tuning.hpp>
#include <fusedstep/kernels/codec/tensor_table.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

using detail::refuse;

struct Codec::Impl {
  Executor executor;
  std::vector<std::int64_t> sizes;
  Encoding encoding;
  detail::Layout layout;
  detail::StageLauncher stages{layout, detail::tune_stages(executor, layout, encoding, false)};
  detail::TensorTable inputs{executor, "fusedstep::tensors", sizes.size()};
  detail::TensorTable results{executor, "fusedstep::results", sizes.size()};
  detail::LayoutOffset extent = layout.extent(layout.all());

  /// Checks the tensors of a call, and enters them in `results` if they are `written`, or else in
  /// `inputs`.
  void bind(std::span<const Tensor> tensors, bool written) {
    if (tensors.size() != sizes.size())
      refuse("the codec got ", tensors.size(), " tensors; expected ", sizes.size());
    detail::TensorTable& table = written ? results : inputs;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      table.bind(i, tensors[i],
                 {.name = "tensor",
                  .index = i,
                  .size = sizes[i],
                  .order = tensors[i].order(),
                  .written = written,
                  .type = layout.wire_type()});
    }
  }

  void require_wire(std::span<const std::byte> wire) const {
    if (std::ssize(wire) < extent.wire)
      refuse("the wire has ", wire.size(), " bytes; it needs ", extent.wire);
    const std::int64_t values = extent.wire / layout.value_bytes();
    detail::require_usable(executor, Tensor(wire.data(), layout.type(), values),
                           {.name = "wire",
                            .index = 0,
                            .size = values,
                            .order = Order::row_major,
                            .written = false,
                            .type = layout.type()});
  }
};

Codec::Codec(const Executor& executor, std::string_view name, const ParameterList& parameters,
             const Encoding& encoding, DataType type, const Columns& columns) {
  detail::Layout layout(parameters, find_codec(name), encoding, columns, type);
  // NOLINTNEXTLINE(modernize-make-unique): an aggregate
  impl_.reset(new Impl{.executor = executor,
                       .sizes = parameters.sizes(),
                       .encoding = encoding,
                       .layout = std::move(layout)});
}

Codec::Codec(Codec&& other) noexcept = default;
Codec& Codec::operator=(Codec&& other) noexcept = default;
Codec::~Codec() = default;

std::int64_t Codec::wire_bytes() const { return impl_->extent.wire; }

Choices Codec::choices() const { return impl_->stages.choices(); }

void Codec::encode(std::span<const Tensor> tensors, std::span<std::byte> wire,
                   const Tensor& residual, std::uint64_t step) {
  Impl& impl = *impl_;
  impl.require_wire(wire);
  if (!residual.absent()) {
    detail::require_usable(impl.executor, residual,
                           {.name = "residual",
                            .index = 0,
                            .size = impl.extent.value,
                            .order = Order::row_major,
                            .written = true,
                            .type = impl.layout.type()});
  }
  impl.bind(tensors, false);
  const detail::EncodeOptions options{.sign_mode = impl.encoding.sign_mode,
                                      .rounding = impl.encoding.rounding,
                                      .seed = impl.encoding.seed,
                                      .step = step,
                                      .first_sender = 0};
  impl.stages.launch("fusedstep::codec::encode", impl.layout.all(),
                     detail::EncodeArgs{.run = {},
                                        .options = options,
                                        .tensors = {impl.inputs.addresses()},
                                        .flat = nullptr,
                                        .residuals = {static_cast<std::byte*>(residual.data())},
                                        .messages = {wire.data()},
                                        .types = impl.inputs.types()});
}

void Codec::decode(std::span<const std::byte> wire, std::span<const Tensor> results) {
  Impl& impl = *impl_;
  impl.require_wire(wire);
  impl.bind(results, true);
  detail::DecodeArgs args{.run = {},
                          .messages = {.local = {wire.data()}},
                          .results = impl.results.addresses(),
                          .non_temporal = impl.stages.streams_results(),
                          .types = impl.results.types()};
  args.run.present = args.results;
  impl.stages.launch("fusedstep::codec::decode", impl.layout.all(), args);
}

}  // namespace fusedstep
