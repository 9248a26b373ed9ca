#include <bit>
#include <cmath>

#include <fusedstep/ctest/support/arrays.hpp>

namespace fusedstep::test {
namespace {

constexpr std::int64_t guard_length = 64;
constexpr float guard_value = -12345.0F;

}  // namespace

Tensor Arrays::add(const Values& values, std::int64_t offset) {
  const std::int64_t before = guard_length + offset;
  const std::int64_t size = std::ssize(values);
  const Buffer& buffer =
      buffers_.emplace_back(executor_, "test", (before + size + guard_length) * sizeof(float));
  auto* const start = buffer.as<float>();
  for (const Tensor& guard : {Tensor(start, before), Tensor(start + before + size, guard_length)}) {
    write(guard, Values(guard.size(), guard_value));
    guards_.push_back(guard);
  }
  const Tensor tensor(start + before, size);
  write(tensor, values);
  return tensor;
}

Values Arrays::read(const Tensor& tensor) const {
  Values values(tensor.size());
  executor_.download(values.data(), tensor.data(), values.size() * sizeof(float));
  return values;
}

void Arrays::write(const Tensor& tensor, const Values& values) const {
  executor_.upload(tensor.data(), values.data(), values.size() * sizeof(float));
}

testing::AssertionResult Arrays::guards_intact() const {
  for (std::size_t i = 0; i < guards_.size(); ++i) {
    if (read(guards_[i]) != Values(guards_[i].size(), guard_value)) {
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

}  // namespace fusedstep::test
