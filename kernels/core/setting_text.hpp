#pragma once

#include <array>
#include <charconv>
#include <span>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>

// The texts of `StateDict::settings`. Checkpoints store and compare them, so they must not change.
namespace fusedstep::detail {

inline std::string flag_text(bool on) { return on ? "true" : "false"; }

/// Returns the shortest text that reads back as the same number.
inline std::string exact_text(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

/// Returns a text such as "2,1" or "none". A long list is given by its length and checksum.
template <class Number>
std::string list_text(const std::vector<Number>& numbers) {
  if (numbers.size() > 64)
    return concat(numbers.size(), " with checksum ",
                  array_checksum(std::as_bytes(std::span(numbers)), 0));
  std::string text;
  for (const Number number : numbers)
    text += concat(text.empty() ? "" : ",", exact_text(static_cast<double>(number)));
  return text.empty() ? "none" : text;
}

}  // namespace fusedstep::detail
