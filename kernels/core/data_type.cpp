#include <algorithm>
#include <array>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep {
namespace {

struct TypeInfo {
  std::string_view name;
  int bytes;
  std::array<std::string_view, 3> spellings;
};

/// The rows are in the order of `DataType`.
constexpr std::array<TypeInfo, 5> types{{{"f32", 4, {"fp32", "float32", "float"}},
                                         {"f64", 8, {"fp64", "float64", "double"}},
                                         {"bf16", 2, {"bfloat16"}},
                                         {"f16", 2, {"fp16", "float16", "half"}},
                                         {"int8", 1, {"8bit", "8_bit", "i8"}}}};

const TypeInfo& info_of(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= types.size()) detail::refuse(index, " is not a DataType");
  return types[index];
}

}  // namespace

std::string_view to_string(DataType type) {
  return static_cast<std::size_t>(type) < types.size() ? info_of(type).name : "unknown";
}

DataType find_data_type(std::string_view name) {
  for (const TypeInfo& type : types) {
    if (!name.empty() && std::ranges::count(type.spellings, name) > 0) name = type.name;
  }
  return static_cast<DataType>(&detail::find_named(types, name, "type") - types.data());
}

std::int64_t byte_size(DataType type, std::int64_t count) {
  const std::int64_t scales =
      type == DataType::int8 ? detail::ceil_div(count, detail::int8_block) : 0;
  return count * info_of(type).bytes + scales * std::int64_t{sizeof(float)};
}

int detail::alignment_of(DataType type) {
  return type == DataType::int8 ? int{alignof(float)} : info_of(type).bytes;
}

}  // namespace fusedstep
