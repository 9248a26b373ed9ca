#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

struct Quantity {
  double number;
  std::string unit;
};

std::optional<Quantity> split(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t+"), text.size()));
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  std::string unit(end, text.data() + text.size());
  std::erase_if(unit, [](char c) { return c == ' ' || c == '\t'; });
  return Quantity{number, unit};
}

std::string lowered(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

}  // namespace

double parse_duration(std::string_view text, std::string_view origin) {
  static const std::map<std::string, double> units{
      {"", 1},         {"s", 1},       {"sec", 1},      {"seconds", 1}, {"ms", 1e-3}, {"us", 1e-6},
      {"µs", 1e-6},    {"μs", 1e-6},   {"ns", 1e-9},    {"m", 60},      {"min", 60},  {"h", 3600},
      {"minutes", 60}, {"hour", 3600}, {"hours", 3600}, {"d", 86'400}};
  const std::optional<Quantity> given = split(text);
  if (!given || !units.contains(lowered(given->unit)) || given->number > 1e9) {
    bad_input("{}: '{}' is not a time such as 0.25, 250ms or 10min", origin, text);
  }
  return given->number * units.at(lowered(given->unit));
}

double parse_rate(std::string_view text, std::string_view origin) {
  static const std::set<std::string> bytes{"B", "B/s", "Bps", "byte/s", "Byte/s"};
  static const std::set<std::string> bits{"",     "b",     "b/s",    "bps", "bit",
                                          "bits", "bit/s", "bits/s", "be"};
  const Quantity given = split(text).value_or(Quantity{});
  const std::size_t prefix = given.unit.empty()
                                 ? std::string::npos
                                 : std::string_view("kmgt").find(lowered(given.unit)[0]);
  if (prefix != std::string::npos) {
    const std::string unit = given.unit.substr(1);
    const double rate = given.number * std::pow(1000.0, static_cast<double>(prefix + 1));
    if (rate >= 1 && rate <= 1e18 && bytes.contains(unit)) return rate;
    if (rate >= 1 && rate <= 1e18 && bits.contains(lowered(unit))) return rate / 8;
  }
  bad_input("{}: '{}' is not a link speed such as 10gbit, 25 Gbps or 1.2 GB/s", origin, text);
}

double parse_share(std::string_view text, std::string_view origin) {
  const std::optional<Quantity> given = split(text);
  if (!given || (!given->unit.empty() && given->unit != "%") || given->number > 1e6)
    bad_input("{}: '{}' is not a share such as 5% or 0.05", origin, text);
  return given->unit.empty() && given->number < 1 ? given->number : given->number / 100;
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.2f} {}", bytes, units[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  if (seconds < 1) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} s", seconds);
}

std::string format_rate(double rate) {
  constexpr std::array units{"kbit/s", "Mbit/s", "Gbit/s", "Tbit/s"};
  double number = rate * 8 / 1000;
  std::size_t unit = 0;
  for (; number >= 999.5 && unit + 1 < units.size(); ++unit) number /= 1000;
  return fmt::format("{:.3g} {}", number, units[unit]);
}

}  // namespace fusedstep::results
