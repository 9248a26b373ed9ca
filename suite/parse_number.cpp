#include <charconv>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// Reads a number off the front of `text`.
template <class Number>
bool take_number(std::string_view& text, Number& number) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::string_view origin, std::uint64_t least,
                          std::uint64_t most) {
  std::uint64_t number = 0;
  std::string_view rest = text;
  if (!take_number(rest, number) || !rest.empty() || number < least || number > most) {
    results::bad_input("{}: '{}' is not a whole number from {} to {}", origin, text, least, most);
  }
  return number;
}

double parse_real(std::string_view text, std::string_view origin) {
  double number = 0;
  std::string_view rest = text;
  if (!take_number(rest, number) || !rest.empty()) {
    results::bad_input("{}: '{}' is not a number such as 0.001 or 1e-3", origin, text);
  }
  return number;
}

}  // namespace fusedstep::suite
