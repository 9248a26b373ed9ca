#include <algorithm>
#include <array>
#include <span>

#include <fusedstep/reference/codec/sign.hpp>

namespace fusedstep::reference {
namespace {

constexpr std::size_t block_length = 1024;

/// A mean whose sum has a fixed shape: value i joins column i mod 32, and the columns are halved.
class Mean {
 public:
  void add(std::size_t i, float x) {
    columns_[i % columns_.size()] += x;
    ++count_;
  }

  float value() const {
    auto sums = columns_;
    for (std::size_t half = sums.size() / 2; half > 0; half /= 2) {
      for (std::size_t j = 0; j < half; ++j) sums[j] = sums[j] + sums[j + half];
    }
    return count_ == 0 ? 0.0F : sums[0] / static_cast<float>(count_);
  }

 private:
  std::array<float, 32> columns_{};
  int count_ = 0;
};

void replace_by_means(std::span<float> block) {
  const auto side = [](float x) { return x >= 0 ? 1 : 0; };
  std::array<Mean, 2> means;
  for (std::size_t i = 0; i < block.size(); ++i) means[side(block[i])].add(i, block[i]);
  const std::array<float, 2> decoded{means[0].value(), means[1].value()};
  for (float& x : block) x = decoded[side(x)];
}

}  // namespace

Values through_sign(const Values& values) {
  Values decoded = values;
  for (std::size_t first = 0; first < values.size(); first += block_length) {
    replace_by_means(
        std::span(decoded).subspan(first, std::min(block_length, values.size() - first)));
  }
  return decoded;
}

}  // namespace fusedstep::reference
