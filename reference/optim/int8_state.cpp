#include <algorithm>
#include <cmath>

#include <fusedstep/reference/optim/int8_state.hpp>

namespace fusedstep::reference {
namespace {

constexpr std::size_t block = 128;
constexpr std::size_t block_bytes = sizeof(float) + block;

float root_of(float x, StateKind kind) {
  const float limit = kind == StateKind::square ? 0x1p124F : 0x1p126F;
  if (std::isnan(x)) x = limit;
  float root = std::sqrt(std::min(std::fabs(x), limit));
  if (kind == StateKind::square) root = std::sqrt(root);
  return x < 0 ? -root : root;
}

std::byte code_of(float root, float factor, StateKind kind, std::uint16_t dither) {
  auto fixed_point = static_cast<int>(root * factor);
  if (kind == StateKind::square) fixed_point = std::max(fixed_point, 8 * 65536);
  return static_cast<std::byte>((fixed_point + dither) >> 16);
}

}  // namespace

Array to_int8(const Values& values, StateKind kind, const Dithers& dithers) {
  const float max_code = kind == StateKind::square ? 254 : 126;
  const std::size_t blocks = (values.size() + block - 1) / block;
  Array array{DataType::int8, std::ssize(values),
              std::vector<std::byte>(values.size() + blocks * sizeof(float))};
  for (std::size_t b = 0; b < blocks; ++b) {
    Values roots(std::min(block, values.size() - b * block));
    float max_root = 0;
    for (std::size_t i = 0; i < roots.size(); ++i) {
      roots[i] = root_of(values[b * block + i], kind);
      max_root = std::max(max_root, std::fabs(roots[i]));
    }
    if (kind == StateKind::mean && max_root < 0x1p-56F) max_root = 0;
    if (kind == StateKind::square && max_root > 0) max_root = std::max(max_root, 0x1p-26F);
    const float scale = max_root * (1 / max_code);
    const float factor = max_root == 0 ? 0 : max_code * 65536 / max_root;
    std::memcpy(&array.bytes[b * block_bytes], &scale, sizeof(scale));
    for (std::size_t i = 0; i < roots.size(); ++i) {
      array.bytes[b * block_bytes + sizeof(scale) + i] =
          code_of(roots[i], factor, kind, dithers[b * block + i]);
    }
  }
  return array;
}

Values from_int8(const Array& array, StateKind kind) {
  Values values(array.size);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::byte* start = &array.bytes[i / block * block_bytes];
    float scale = 0;
    std::memcpy(&scale, start, sizeof(scale));
    const int code = static_cast<int>(start[sizeof(scale) + i % block]);
    const float root =
        static_cast<float>(kind == StateKind::mean && code > 127 ? code - 256 : code) * scale;
    const float square = root * root;
    values[i] = kind == StateKind::mean ? std::copysign(square, root) : square * square;
  }
  return values;
}

}  // namespace fusedstep::reference
