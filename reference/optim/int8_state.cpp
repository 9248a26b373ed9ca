#include <algorithm>
#include <cmath>

#include <fusedstep/reference/optim/int8_state.hpp>

namespace fusedstep::reference {
namespace {

constexpr std::size_t block = 128;
constexpr std::size_t block_bytes = sizeof(float) + block;

float root_of(float x, Moment moment) {
  const float limit = moment == Moment::square ? 0x1p124F : 0x1p126F;
  if (std::isnan(x)) x = limit;
  float root = std::sqrt(std::min(std::fabs(x), limit));
  if (moment == Moment::square) root = std::sqrt(root);
  return x < 0 ? -root : root;
}

std::byte code_of(float root, float factor, Moment moment, std::uint16_t dither) {
  auto fixed_point = static_cast<int>(root * factor);
  if (moment == Moment::square) fixed_point = std::max(fixed_point, 8 * 65536);
  return static_cast<std::byte>((fixed_point + dither) >> 16);
}

}  // namespace

Array to_int8(const Values& values, Moment moment, const Dithers& dithers) {
  const float steps = moment == Moment::square ? 254 : 126;
  const std::size_t blocks = (values.size() + block - 1) / block;
  Array array{DataType::int8, std::ssize(values),
              std::vector<std::byte>(values.size() + blocks * sizeof(float))};
  for (std::size_t b = 0; b < blocks; ++b) {
    Values roots(std::min(block, values.size() - b * block));
    float top = 0;
    for (std::size_t i = 0; i < roots.size(); ++i) {
      roots[i] = root_of(values[b * block + i], moment);
      top = std::max(top, std::fabs(roots[i]));
    }
    if (moment == Moment::mean && top < 0x1p-56F) top = 0;
    if (moment == Moment::square && top > 0) top = std::max(top, 0x1p-26F);
    const float scale = top * (1 / steps);
    const float factor = top == 0 ? 0 : steps * 65536 / top;
    std::memcpy(&array.bytes[b * block_bytes], &scale, sizeof(scale));
    for (std::size_t i = 0; i < roots.size(); ++i) {
      array.bytes[b * block_bytes + sizeof(scale) + i] =
          code_of(roots[i], factor, moment, dithers[b * block + i]);
    }
  }
  return array;
}

Values from_int8(const Array& array, Moment moment) {
  Values values(array.size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::byte* start = &array.bytes[i / block * block_bytes];
    float scale = 0;
    std::memcpy(&scale, start, sizeof(scale));
    const int code = static_cast<int>(start[sizeof(scale) + i % block]);
    const float root =
        static_cast<float>(moment == Moment::mean && code > 127 ? code - 256 : code) * scale;
    const float square = root * root;
    values[i] = moment == Moment::mean ? std::copysign(square, root) : square * square;
  }
  return values;
}

}  // namespace fusedstep::reference
