#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/text_format.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {

std::string pluralize(std::size_t count, std::string_view noun) {
  const char* const plural = noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

std::string join_truncated(const std::vector<std::string>& items, std::size_t limit) {
  std::string out;
  for (std::size_t i = 0; i < std::min(items.size(), limit); ++i) {
    if (i > 0) out += i + 1 == items.size() ? " and " : ", ";
    out += items[i];
  }
  return items.size() > limit ? fmt::format("{} and {} more", out, items.size() - limit) : out;
}

std::string format_change(double ratio) {
  if (!std::isfinite(ratio)) return "-";
  return ratio < 10 ? fmt::format("{:+.1f}%", 100 * (ratio - 1)) : fmt::format("{:.3g}x", ratio);
}

std::string format_value(double value, std::string_view unit) {
  if (!std::isfinite(value)) return "-";
  if (unit == "s") return format_seconds(value);
  if (unit == "B") return format_bytes(value);
  if (unit == "B/s") return fmt::format("{:.2f} GB/s", value / 1e9);
  return unit == "1" ? fmt::format("{:.4g}", value) : fmt::format("{:.4g} {}", value, unit);
}

}  // namespace fusedstep::results
