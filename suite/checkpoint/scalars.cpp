#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>

#include <fusedstep/kernels/core/setting_text.hpp>
#include <fusedstep/suite/checkpoint/scalars.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>

namespace fusedstep::checkpoint {
namespace {

/// The bytes of a double or of a 64-bit integer.
using ScalarBytes = std::array<std::byte, 8>;

std::string scalar_text(const StateEntry& entry, ScalarBytes bytes) {
  if (entry.type == StateType::f64) return detail::exact_text(std::bit_cast<double>(bytes));
  const auto count = std::bit_cast<std::int64_t>(bytes);
  const bool has_label = count >= 0 && count < std::ssize(entry.labels);
  return has_label ? std::string(entry.labels[count]) : std::to_string(count);
}

template <class Number>
std::optional<ScalarBytes> parse_number(const std::string& text, double minimum) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_valid = error == std::errc() && end == text.data() + text.size() &&
                        static_cast<double>(number) >= minimum;
  return is_valid ? std::optional(std::bit_cast<ScalarBytes>(number)) : std::nullopt;
}

/// Returns nothing if the text is no value that the entry may have.
std::optional<ScalarBytes> parse_scalar(const StateEntry& entry, const std::string& text) {
  if (entry.type == StateType::f64) return parse_number<double>(text, entry.minimum);
  if (entry.labels.empty()) return parse_number<std::int64_t>(text, entry.minimum);
  const auto label = std::ranges::find(entry.labels, text);
  if (label == entry.labels.end()) return std::nullopt;
  return std::bit_cast<ScalarBytes>(std::int64_t{label - entry.labels.begin()});
}

}  // namespace

Settings format_scalars(const StateDict& state) {
  Settings texts;
  for (const StateEntry& entry : state.entries) {
    if (!entry.is_scalar || !entry.is_present) continue;
    if (entry.distribution != Distribution::replicated)
      detail::refuse("the state's ", entry.name, " is a scalar, so it must be replicated");
    ScalarBytes bytes{};
    state.read(entry, bytes);
    const std::string text = scalar_text(entry, bytes);
    if (!parse_scalar(entry, text))
      detail::refuse("the state's ", entry.name, " is ", text, ", which is out of its range");
    if (!texts.emplace(entry.name, text).second)
      detail::refuse("the state lists ", entry.name, " twice");
  }
  require_storable(texts);
  return texts;
}

void require_valid_scalars(const StateDict& state, const Settings& texts) {
  for (const StateEntry& entry : state.entries) {
    if (!entry.is_scalar) continue;
    const auto text = texts.find(entry.name);
    if (text == texts.end()) {
      if (!entry.is_optional) throw Damaged("its progress has no " + entry.name);
    } else if (!parse_scalar(entry, text->second)) {
      throw Damaged(detail::concat("its ", entry.name, " is '", text->second, '\''));
    }
  }
}

void assign_scalars(StateDict& state, const Settings& texts) {
  for (StateEntry& entry : state.entries) {
    if (!entry.is_scalar) continue;
    const auto text = texts.find(entry.name);
    const auto value = text == texts.end() ? std::nullopt : parse_scalar(entry, text->second);
    entry.is_present = value.has_value();
    if (value) state.write(entry, *value);
  }
}

}  // namespace fusedstep::checkpoint
