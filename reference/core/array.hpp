#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep::reference {

/// An array of values in their stored type, as bytes.
struct Array {
  DataType type = DataType::f32;
  std::int64_t size = 0;
  std::vector<std::byte> bytes = {};

  /// Makes an array of `words` that already have the bits of `type`.
  template <class Word>
  static Array of_words(DataType type, const std::vector<Word>& words) {
    const auto* first = reinterpret_cast<const std::byte*>(words.data());
    return {type, std::ssize(words), {first, first + words.size() * sizeof(Word)}};
  }

  template <class Word>
  std::vector<Word> words() const {
    std::vector<Word> all(bytes.size() / sizeof(Word));
    if (!all.empty()) std::memcpy(all.data(), bytes.data(), bytes.size());
    return all;
  }
};

/// Rounds `values` to the nearest of `type`. A double is rounded to float before a 16-bit type.
template <class Real>
Array array_of(const std::vector<Real>& values, DataType type = DataType::f32);

/// Returns the values of an array of a floating-point type.
template <class Real>
std::vector<Real> values_of(const Array& array);

/// Replaces every NaN by the type's positive quiet NaN, since processors give NaNs different bits.
void canonicalize_nans(Array& array);

}  // namespace fusedstep::reference
