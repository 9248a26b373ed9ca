#include <algorithm>
#include <map>
#include <utility>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/parameter_info.hpp>

namespace fusedstep {
namespace {

using detail::describe_slice;
using detail::refuse;

std::string describe_shape(const std::vector<std::int64_t>& shape) {
  std::string extents;
  for (const std::int64_t extent : shape)
    extents.append(extents.empty() ? "" : ", ").append(std::to_string(extent));
  return '[' + extents + ']';
}

void require_valid_descriptor(const ParameterInfo& info) {
  const auto fail = [&](const auto&... fault) { refuse("parameter '", info.name, "' ", fault...); };
  if (info.index < 0 || info.index > INT32_MAX)
    fail("has the index ", info.index, "; it must be from 0 to 2^31 - 1");
  if (std::ranges::any_of(info.shape, [](std::int64_t extent) { return extent < 0; }))
    fail("has a negative extent in its shape ", describe_shape(info.shape));
  const std::int64_t whole = info.whole_size();
  if (whole > std::int64_t{1} << 44)
    fail("has the shape ", describe_shape(info.shape), ", which holds more than 2^44 values");
  if (info.offset < 0 || info.offset > whole - info.size) {
    fail("has ", info.size, " values at offset ", info.offset, ", but its shape ",
         describe_shape(info.shape), " holds ", whole);
  }
}

void require_same_parameter(const ParameterInfo& one, const ParameterInfo& other) {
  if (one.name == other.name && one.shape == other.shape) return;
  refuse("the index ", one.index, " is given to '", one.name, "' of shape ",
         describe_shape(one.shape), " and to '", other.name, "' of shape ",
         describe_shape(other.shape));
}

void require_disjoint_slices(const std::vector<ParameterInfo>& infos) {
  std::multimap<std::pair<std::int64_t, std::int64_t>, const ParameterInfo*> by_start;
  for (const ParameterInfo& info : infos) {
    if (info.size > 0) by_start.emplace(std::pair(info.index, info.offset), &info);
  }
  const ParameterInfo* before = nullptr;
  for (const auto& [start, slice] : by_start) {
    if (before != nullptr && before->index == slice->index &&
        slice->offset < before->offset + before->size) {
      refuse(describe_slice(*slice), " overlaps ", describe_slice(*before));
    }
    before = slice;
  }
}

std::vector<ParameterInfo> flat_parameters(const std::vector<std::int64_t>& sizes) {
  std::vector<ParameterInfo> infos(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) infos[i].shape = {sizes[i]};
  return infos;
}

}  // namespace

std::int64_t ParameterInfo::whole_size() const {
  std::int64_t product = 1;
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(product, extent, &product)) product = INT64_MAX;
  }
  return product;
}

// This constructor refuses nothing, so that a collective can compare the ranks' lists first.
ParameterList::ParameterList(std::vector<ParameterInfo> parameters)
    : infos_(std::move(parameters)) {
  for (std::int64_t position = 0; position < std::ssize(infos_); ++position) {
    ParameterInfo& info = infos_[position];
    if (info.index == ParameterInfo::automatic) info.index = position;
    if (info.name.empty()) info.name = std::to_string(info.index);
    if (info.size == ParameterInfo::automatic) {
      const std::int64_t whole = info.whole_size();
      info.size = info.offset > 0 ? std::max(whole, info.offset) - info.offset : whole;
    }
    if (info.shape.empty() && info.size != 1) info.shape = {info.size};
  }
}

ParameterList::ParameterList(const std::vector<std::int64_t>& sizes)
    : ParameterList(flat_parameters(sizes)) {}

std::vector<std::int64_t> ParameterList::sizes() const {
  std::vector<std::int64_t> all(infos_.size());
  std::ranges::transform(infos_, all.begin(), &ParameterInfo::size);
  return all;
}

void ParameterList::validate() const {
  detail::require_valid_sizes(sizes());
  std::map<std::int64_t, const ParameterInfo*> by_index;
  std::map<std::string_view, std::int64_t> index_by_name;
  for (const ParameterInfo& info : infos_) {
    require_valid_descriptor(info);
    require_same_parameter(*by_index.emplace(info.index, &info).first->second, info);
    const std::int64_t index = index_by_name.emplace(info.name, info.index).first->second;
    if (index != info.index)
      refuse("parameters ", index, " and ", info.index, " are both named '", info.name, '\'');
  }
  require_disjoint_slices(infos_);
}

std::string detail::describe_slice(const ParameterInfo& slice) {
  return concat("the slice [", slice.offset, ", ", slice.offset + slice.size, ") of parameter '",
                slice.name, '\'');
}

void detail::require_whole_blocks(const ParameterInfo& slice, std::int64_t block,
                                  std::string_view cause) {
  const std::int64_t end = slice.offset + slice.size;
  const bool is_aligned =
      slice.offset % block == 0 && (end % block == 0 || end == slice.whole_size());
  if (is_aligned || slice.size == 0) return;
  refuse(describe_slice(slice), " cuts through ", cause, "; a slice must start at a multiple of ",
         block, " values, and end at one or at the end of its tensor");
}

}  // namespace fusedstep
