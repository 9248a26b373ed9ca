#pragma once

#include <cstdint>
#include <string_view>

namespace fusedstep {

/// How values are stored. `int8` is for an optimizer's state only: blocks of 128 values, each an
/// fp32 scale followed by a byte for each value.
enum class DataType : std::uint8_t { f32, f64, bf16, f16, int8 };

std::string_view to_string(DataType type);

/// The type with that name, or a usual other spelling such as "fp16", "bfloat16" or "8bit".
/// Throws `std::invalid_argument` if there is none.
DataType find_data_type(std::string_view name);

/// The bytes that `count` values take.
std::int64_t byte_size(DataType type, std::int64_t count);

namespace detail {

inline constexpr int int8_block = 128;
inline constexpr int int8_block_bytes = sizeof(float) + int8_block;

/// What the address of a tensor must be a multiple of.
int alignment_of(DataType type);

}  // namespace detail
}  // namespace fusedstep
