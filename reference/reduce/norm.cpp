#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <type_traits>

#include <fusedstep/reference/reduce/norm.hpp>

namespace fusedstep::reference {
namespace {

/// Sums the squares of `scale` times the values in 128 columns. The spans of the first and the
/// second half take turns, and the columns are then added by halves.
template <class Real>
Real sum_of_squares(std::span<const Real> values, Real scale) {
  std::array<Real, 128> columns{};
  const std::size_t middle = (values.size() + 255) / 256 * 128;
  for (std::size_t i = 0; i < middle; ++i) {
    for (const std::size_t at : {i, middle + i}) {
      const Real x = at < values.size() ? values[at] * scale : 0;
      columns[i % 128] = columns[i % 128] + x * x;
    }
  }
  for (std::size_t half = 64; half > 0; half /= 2) {
    for (std::size_t j = 0; j < half; ++j) columns[j] = columns[j] + columns[j + half];
  }
  return columns[0];
}

/// Returns the norm. If the sum overflows or is tiny, it is taken again at another scale.
template <class Real>
double norm(std::span<const Real> values) {
  constexpr bool is_float = std::is_same_v<Real, float>;
  const auto sum = static_cast<double>(sum_of_squares<Real>(values, 1));
  int exponent = 0;
  if (!std::isfinite(sum)) exponent = is_float ? -72 : -540;
  if (sum < std::ldexp(1.0, is_float ? -60 : -800)) exponent = is_float ? 90 : 600;
  if (exponent == 0) return std::sqrt(sum);
  const auto scaled = static_cast<double>(sum_of_squares(values, std::ldexp(Real{1}, exponent)));
  return std::sqrt(scaled) / std::ldexp(1.0, exponent);
}

}  // namespace

template <class Real>
std::vector<double> block_norms(const std::vector<Real>& values) {
  std::vector<double> norms;
  for (std::int64_t first = 0; first < std::ssize(values); first += norm_block) {
    const std::int64_t count = std::min(norm_block, std::ssize(values) - first);
    norms.push_back(norm(std::span(values).subspan(first, count)));
  }
  return norms;
}

template std::vector<double> block_norms(const std::vector<float>&);
template std::vector<double> block_norms(const std::vector<double>&);

std::vector<double> block_norms(const Array& array) {
  return array.type == DataType::f64 ? block_norms(values_of<double>(array))
                                     : block_norms(values_of<float>(array));
}

double joint_norm(const std::vector<double>& norms) { return norm(std::span(norms)); }

}  // namespace fusedstep::reference
