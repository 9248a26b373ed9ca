#include <utility>

#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/codec/layout.hpp>
#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {

using detail::refuse;

struct Codec::Plan {
  Executor executor;
  std::vector<std::int64_t> sizes;
  detail::EncodeRules rules;
  detail::Layout layout;
  detail::StageLauncher stages{executor, layout};
  detail::Table<void*> inputs{executor, "fusedstep::tensors", std::vector<void*>(sizes.size())};
  detail::Table<void*> results{executor, "fusedstep::results", std::vector<void*>(sizes.size())};
  detail::Place extent = layout.extent(layout.all());
  bool non_temporal = detail::outgrows_caches(sizes);

  void* const* bind(std::span<const Tensor> tensors, bool written) {
    if (tensors.size() != sizes.size())
      refuse("the codec got ", tensors.size(), " tensors; expected ", sizes.size());
    detail::Table<void*>& table = written ? results : inputs;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      bind_tensor(executor, tensors[i],
                  {"tensor", i, sizes[i], tensors[i].order(), written, layout.type()}, table, i);
    }
    return table.resident();
  }

  void require_wire(std::span<const std::byte> wire) const {
    if (std::ssize(wire) < extent.wire)
      refuse("the wire has ", wire.size(), " bytes; it needs ", extent.wire);
    const std::int64_t values = extent.wire / layout.value_bytes();
    detail::require_usable(executor, Tensor(wire.data(), layout.type(), values),
                           {"wire", 0, values, Order::row_major, false, layout.type()});
  }
};

Codec::Codec(const Executor& executor, std::string_view name, const ParameterList& parameters,
             const Encoding& encoding, DataType type, const Columns& columns) {
  detail::Layout layout(parameters, find_codec(name), encoding, columns, type);
  // NOLINTNEXTLINE(modernize-make-unique): an aggregate
  plan_.reset(new Plan{executor,
                       parameters.sizes(),
                       {encoding.sign_mode, encoding.rounding, encoding.seed, 0, 0},
                       std::move(layout)});
}

Codec::Codec(Codec&& other) noexcept = default;
Codec& Codec::operator=(Codec&& other) noexcept = default;
Codec::~Codec() = default;

std::int64_t Codec::wire_bytes() const { return plan_->extent.wire; }

void Codec::encode(std::span<const Tensor> tensors, std::span<std::byte> wire,
                   const Tensor& residual, std::uint64_t step) {
  Plan& plan = *plan_;
  plan.require_wire(wire);
  if (!residual.absent()) {
    detail::require_usable(
        plan.executor, residual,
        {"residual", 0, plan.extent.value, Order::row_major, true, plan.layout.type()});
  }
  plan.rules.step = step;
  plan.stages.launch("fusedstep::codec::encode", plan.layout.all(),
                     detail::EncodeArgs{{},
                                        plan.rules,
                                        {plan.bind(tensors, false)},
                                        nullptr,
                                        {static_cast<std::byte*>(residual.data())},
                                        {wire.data()}});
}

void Codec::decode(std::span<const std::byte> wire, std::span<const Tensor> results) {
  Plan& plan = *plan_;
  plan.require_wire(wire);
  detail::DecodeArgs args{
      {}, {.local = {wire.data()}}, plan.bind(results, true), plan.non_temporal};
  args.run.present = args.results;
  plan.stages.launch("fusedstep::codec::decode", plan.layout.all(), args);
}

}  // namespace fusedstep
