#include <algorithm>
#include <stdexcept>
#include <type_traits>

#include <fusedstep/reference/core/array.hpp>
#include <fusedstep/reference/core/half.hpp>

namespace fusedstep::reference {
namespace {

template <class To, class From, class Convert>
std::vector<To> converted(const std::vector<From>& values, Convert convert) {
  std::vector<To> result(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) result[i] = static_cast<To>(convert(values[i]));
  return result;
}

template <class Real>
constexpr DataType type_of = std::is_same_v<Real, float> ? DataType::f32 : DataType::f64;

constexpr auto unchanged = [](auto x) { return x; };

template <class Bits>
void replace_nans(Array& array, Bits infinity, Bits plain) {
  std::byte* const end = array.bytes.data() + array.bytes.size();
  for (std::byte* at = array.bytes.data(); at < end; at += sizeof(Bits)) {
    Bits bits = 0;
    std::memcpy(&bits, at, sizeof(Bits));
    const Bits without_sign = static_cast<Bits>(bits << 1) >> 1;
    if (without_sign > infinity) std::memcpy(at, &plain, sizeof(Bits));
  }
}

}  // namespace

template <class Real>
Array array_of(const std::vector<Real>& values, DataType type) {
  const auto bf16 = [](Real x) { return to_bf16(static_cast<float>(x)); };
  const auto f16 = [](Real x) { return to_f16(static_cast<float>(x)); };
  if (type == type_of<Real>) return Array::of_words(type, values);
  if (type == DataType::f32) return Array::of_words(type, converted<float>(values, unchanged));
  if (type == DataType::f64) return Array::of_words(type, converted<double>(values, unchanged));
  if (type == DataType::bf16) return Array::of_words(type, converted<std::uint16_t>(values, bf16));
  if (type == DataType::f16) return Array::of_words(type, converted<std::uint16_t>(values, f16));
  throw std::logic_error("only an optimizer's state can be int8");
}

template <class Real>
std::vector<Real> values_of(const Array& array) {
  if (array.type == type_of<Real>) return array.words<Real>();
  if (array.type == DataType::f32) return converted<Real>(array.words<float>(), unchanged);
  if (array.type == DataType::f64) return converted<Real>(array.words<double>(), unchanged);
  if (array.type == DataType::bf16) return converted<Real>(array.words<std::uint16_t>(), from_bf16);
  if (array.type == DataType::f16) return converted<Real>(array.words<std::uint16_t>(), from_f16);
  throw std::logic_error("int8 codes mean nothing without their kind of state");
}

void canonicalize_nans(Array& array) {
  if (array.type == DataType::f32) replace_nans<std::uint32_t>(array, 0x7f800000, 0x7fc00000);
  if (array.type == DataType::f64)
    replace_nans<std::uint64_t>(array, 0x7ff0000000000000, 0x7ff8000000000000);
  if (array.type == DataType::bf16) replace_nans<std::uint16_t>(array, 0x7f80, 0x7fc0);
  if (array.type == DataType::f16) replace_nans<std::uint16_t>(array, 0x7c00, 0x7e00);
}

template Array array_of(const std::vector<float>&, DataType);
template Array array_of(const std::vector<double>&, DataType);
template std::vector<float> values_of(const Array&);
template std::vector<double> values_of(const Array&);

}  // namespace fusedstep::reference
