#include <algorithm>
#include <bit>
#include <cmath>

#include <fusedstep/ctest/support/arrays.hpp>

namespace fusedstep::test {
namespace {

constexpr std::int64_t guard_length = 256;
constexpr std::byte guard_value{0xc5};

}  // namespace

Tensor Arrays::add(const Values& values, std::int64_t offset) {
  return add_array(array_of(values), offset);
}

Tensor Arrays::add_array(const Array& array, std::int64_t offset) {
  const std::int64_t before = guard_length + offset * detail::alignment_of(array.type);
  std::vector<std::byte> image(before + array.bytes.size() + guard_length, guard_value);
  std::ranges::copy(array.bytes, image.begin() + before);
  auto* const start = buffers_.emplace_back(executor_, "test", std::ssize(image)).as<std::byte>();
  executor_.upload(start, image.data(), image.size());
  guards_.emplace_back(start, before);
  guards_.emplace_back(start + image.size() - guard_length, guard_length);
  return {start + before, array.type, array.size};
}

Values Arrays::read(const Tensor& tensor) const {
  return reference::values_of<float>(stored(tensor));
}

Array Arrays::stored(const Tensor& tensor) const {
  Array array{tensor.type(), tensor.size(), std::vector<std::byte>(tensor.bytes())};
  executor_.download(array.bytes.data(), tensor.data(), array.bytes.size());
  return array;
}

void Arrays::write(const Tensor& tensor, const Values& values) const {
  executor_.upload(tensor.data(), values.data(), values.size() * sizeof(float));
}

testing::AssertionResult Arrays::guards_intact() const {
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    std::vector<std::byte> found(guards_[i].size());
    executor_.download(found.data(), guards_[i].data(), found.size());
    if (found != std::vector(found.size(), guard_value)) {
      return testing::AssertionFailure() << "a guard of array " << i / 2 << " was overwritten";
    }
  }
  return testing::AssertionSuccess();
}

Values Random::values(std::int64_t count) {
  Values values(count);
  for (float& x : values) {
    x = static_cast<float>(below(1 << 24) - (1 << 23));
    const std::int64_t kind = below(40);
    x = kind == 0 ? x * 0.0F : std::ldexp(x, kind == 1 ? -149 : -20 - static_cast<int>(kind % 12));
  }
  return values;
}

testing::AssertionResult same_bits(const Values& found, const Values& expected) {
  if (found.size() != expected.size()) {
    return testing::AssertionFailure() << found.size() << " values against " << expected.size();
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    const std::int64_t apart = std::int64_t{std::bit_cast<std::uint32_t>(found[i])} -
                               std::bit_cast<std::uint32_t>(expected[i]);
    if (apart != 0) {
      return testing::AssertionFailure()
             << "value " << i << " of " << found.size() << " is " << found[i] << ", " << apart
             << " ULP from " << expected[i];
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult same_array(Array found, Array expected) {
  canonicalize_nans(found);
  canonicalize_nans(expected);
  if (found.size == expected.size && found.bytes == expected.bytes)
    return testing::AssertionSuccess();
  const auto byte = std::ranges::mismatch(found.bytes, expected.bytes).in1 - found.bytes.begin();
  return testing::AssertionFailure()
         << found.size << " values of " << to_string(found.type) << " differ from " << expected.size
         << " of " << to_string(expected.type) << " at byte " << byte;
}

}  // namespace fusedstep::test
