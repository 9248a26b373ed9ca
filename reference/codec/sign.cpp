#include <array>
#include <cmath>

#include <fusedstep/reference/codec/blocks.hpp>

namespace fusedstep::reference {
namespace {

/// A sum in a fixed order: value i is added to column i mod 32, and the columns are then added by
/// halves.
template <class Real>
class Sum {
 public:
  void add(std::size_t i, Real x) {
    columns_[i % columns_.size()] += x;
    ++count_;
  }

  Real total() const {
    auto sums = columns_;
    for (std::size_t half = sums.size() / 2; half > 0; half /= 2) {
      for (std::size_t j = 0; j < half; ++j) sums[j] = sums[j] + sums[j + half];
    }
    return sums[0];
  }

  Real mean() const { return count_ == 0 ? 0 : total() / static_cast<Real>(count_); }

 private:
  std::array<Real, 32> columns_{};
  int count_ = 0;
};

template <class Real>
void round_trip_sign(std::span<Real> block, const BlockOptions& options) {
  Real threshold = 0;
  const auto side = [&](Real x) { return x >= threshold ? 1 : 0; };
  std::array<Sum<Real>, 2> sums;
  for (std::size_t i = 0; i < block.size(); ++i) sums[side(block[i])].add(i, block[i]);
  std::array<Real, 2> decoded{sums[0].mean(), sums[1].mean()};

  if (options.sign_mode == SignMode::deviation) {
    threshold = (sums[0].total() + sums[1].total()) / static_cast<Real>(block.size());
    Sum<Real> distances;
    for (std::size_t i = 0; i < block.size(); ++i)
      distances.add(i, std::fabs(block[i] - threshold));
    decoded = {threshold - distances.mean(), threshold + distances.mean()};
  }
  for (Real& x : block) x = decoded[side(x)];
}

const Registration<CodecTwin> sign_twin("sign", {.block = 1024,
                                                 .f32 = round_trip_sign,
                                                 .f64 = round_trip_sign});

}  // namespace
}  // namespace fusedstep::reference
