#include <algorithm>

#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/core/convert.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep {
namespace detail {
namespace {

std::vector<ConvertRow> checked_pairs(const Executor& executor, std::span<const Tensor> from,
                                      std::span<const Tensor> to) {
  if (from.size() != to.size()) {
    refuse("there are ", from.size(), " sources for ", to.size(), " destinations");
  }
  std::vector<ConvertRow> rows(from.size());
  for (std::size_t i = 0; i < from.size(); ++i) {
    if (from[i].absent() || to[i].absent()) continue;
    const DataType other = from[i].type() == DataType::f32 ? to[i].type() : from[i].type();
    const bool both_f64 = from[i].type() == DataType::f64 && to[i].type() == DataType::f64;
    if (other == DataType::int8 ||
        (from[i].type() != DataType::f32 && to[i].type() != DataType::f32 && !both_f64)) {
      refuse("tensor ", i, " cannot be converted from ", to_string(from[i].type()), " to ",
             to_string(to[i].type()));
    }
    require_usable(executor, from[i],
                   {.name = "source",
                    .index = i,
                    .size = from[i].size(),
                    .order = from[i].order(),
                    .written = false,
                    .type = from[i].type()});
    require_usable(executor, to[i],
                   {.name = "destination",
                    .index = i,
                    .size = from[i].size(),
                    .order = from[i].order(),
                    .written = true,
                    .type = to[i].type()});
    rows[i] = {from[i].data(), to[i].data(), from[i].type(), to[i].type()};
  }
  return rows;
}

std::vector<std::int64_t> paired_sizes(std::span<const Tensor> from, std::span<const Tensor> to) {
  std::vector<std::int64_t> sizes(from.size());
  for (std::size_t i = 0; i < from.size(); ++i) sizes[i] = to[i].absent() ? 0 : from[i].size();
  return sizes;
}

}  // namespace

Conversion::Conversion(const Executor& executor, std::span<const Tensor> from,
                       std::span<const Tensor> to)
    : executor_(executor),
      rows_(executor, "fusedstep::conversion", checked_pairs(executor, from, to)),
      sizes_(paired_sizes(from, to)),
      chunks_(executor, sizes_, executor.chunk_size()) {}

bool Conversion::rebind(std::span<const Tensor> from, std::span<const Tensor> to) {
  const std::vector<ConvertRow> rows = checked_pairs(executor_, from, to);
  const auto fits = [&](std::int64_t size, std::int64_t planned) {
    return size == planned || (size == 0 && !executor_.on_host());
  };
  if (!std::ranges::equal(paired_sizes(from, to), sizes_, fits)) return false;
  for (std::size_t i = 0; i < rows.size(); ++i) rows_.edit(i) = rows[i];
  return true;
}

void Conversion::run() {
  launch(chunks_.work("fusedstep::convert"), ConvertArgs{chunks_.resident(), rows_.resident()});
}

}  // namespace detail

void convert(const Executor& executor, std::span<const Tensor> from, std::span<const Tensor> to) {
  detail::require_not_capturing(executor, "convert, which waits for the GPU,");
  detail::Conversion conversion(executor, from, to);
  conversion.run();
  executor.fence();
}

}  // namespace fusedstep
