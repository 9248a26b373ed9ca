#pragma once

#include <cstdint>
#include <string_view>

namespace fusedstep {

/// The format in which a tensor stores its values.
enum class DataType : std::uint8_t {
  f32,   ///< IEEE single precision, which is `float`.
  f64,   ///< IEEE double precision, which is `double`.
  bf16,  ///< bfloat16, which is the upper half of a `float`.
  f16,   ///< IEEE half precision.
  /// Block-wise quantized values, which only an optimizer's state can have. Each block of 128
  /// values is an fp32 scale followed by one byte for each value.
  int8
};

/// Returns the name of a type, such as "bf16".
/// @param type The type to name.
std::string_view to_string(DataType type);

/// Returns the type that has some name.
/// @param name A name that `to_string` returns, or a common other spelling such as "fp16",
///   "bfloat16" or "8bit".
/// @throws std::invalid_argument if no type has that name.
DataType find_data_type(std::string_view name);

/// Returns the number of bytes that some values occupy, including the scales of `int8`.
/// @param type Their type.
/// @param count Their number.
std::int64_t byte_size(DataType type, std::int64_t count);

namespace detail {

inline constexpr int int8_block = 128;
inline constexpr int int8_block_bytes = sizeof(float) + int8_block;

/// Returns the alignment in bytes that a tensor of this type needs.
int alignment_of(DataType type);

}  // namespace detail
}  // namespace fusedstep
