#pragma once

#include <cstdint>
#include <type_traits>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/half.hpp>
#include <fusedstep/kernels/launch/pack.hpp>

namespace fusedstep::detail {

/// The type in which values that are stored as `Type` are computed.
template <DataType Type>
using RealOf = std::conditional_t<Type == DataType::f64, double, float>;

/// Loads and stores the packs of one span (see pack.hpp) of a floating-point array. It converts
/// between the stored `Type` and `RealOf<Type>`.
template <DataType Type>
class Stored {
 public:
  /// Refers to the span that starts at value `first` of `array`.
  FUSEDSTEP_INLINE Stored(const void* array, std::int64_t first)
      : span_(static_cast<Word*>(const_cast<void*>(array)) + first) {}

  template <class Pack>
  FUSEDSTEP_INLINE auto load(Pack pack) const {
    if constexpr (is_half) {
      return map([](auto code) FUSEDSTEP_INLINE_LAMBDA { return Half::widen(code); },
                 pack.load(span_));
    } else {
      return pack.load(span_);
    }
  }

  /// Rounds to nearest even, or stochastically if random bits are given as `dither`.
  template <class Pack, class Values, class... Bits>
  FUSEDSTEP_INLINE void store(Pack pack, const Values& values, const Bits&... dither) const {
    if constexpr (is_half) {
      pack.store(span_, map([](auto... x) FUSEDSTEP_INLINE_LAMBDA { return Half::narrow(x...); },
                            values, dither...));
    } else {
      pack.store(span_, values);
    }
  }

  /// Stores to a span that the kernel has not read. A `non_temporal` store bypasses the
  /// caches, which suits values that will not be read soon.
  template <class Pack, class Values>
  FUSEDSTEP_INLINE void overwrite(Pack pack, const Values& values, bool non_temporal) const {
    const auto word_of = [](auto x) FUSEDSTEP_INLINE_LAMBDA {
      if constexpr (is_half) {
        return Half::narrow(x);
      } else {
        return x;
      }
    };
    auto words = map(word_of, values);
    if (non_temporal) return pack.store_non_temporal(span_, words);
    pack.store(span_, words);
  }

  template <class Pack>
  FUSEDSTEP_INLINE void prefetch(Pack pack, std::int64_t bytes) const {
    pack.prefetch(span_, bytes);
  }

 private:
  static constexpr bool is_half = Type == DataType::bf16 || Type == DataType::f16;
  using Half = std::conditional_t<Type == DataType::f16, F16, Bf16>;
  using Word = std::conditional_t<is_half, std::uint16_t, RealOf<Type>>;

  Word* span_;
};

/// Calls `visitor.operator()<Type>()` for a floating-point type that is chosen at run time.
template <class Visitor>
FUSEDSTEP_INLINE void visit_float_type(DataType type, const Visitor& visitor) {
  if (type == DataType::f32) visitor.template operator()<DataType::f32>();
  if (type == DataType::f64) visitor.template operator()<DataType::f64>();
  if (type == DataType::bf16) visitor.template operator()<DataType::bf16>();
  if (type == DataType::f16) visitor.template operator()<DataType::f16>();
}

}  // namespace fusedstep::detail
