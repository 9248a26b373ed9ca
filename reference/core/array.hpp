#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep::reference {

/// Values as they are stored.
struct Array {
  DataType type = DataType::f32;
  std::int64_t size = 0;
  std::vector<std::byte> bytes = {};

  /// Takes words that are already of the type.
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

/// Rounds to the nearest. A double reaches a 16-bit type by way of float.
template <class Real>
Array array_of(const std::vector<Real>& values, DataType type = DataType::f32);

/// The values of an array of a floating-point type.
template <class Real>
std::vector<Real> values_of(const Array& array);

/// Writes every NaN as the type's positive quiet one, since processors differ in the bits that they
/// give one.
void make_nans_plain(Array& array);

}  // namespace fusedstep::reference
