#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>

#include <CLI/CLI.hpp>
#include <re2/re2.h>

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

enum class RateUnit : std::uint8_t { unknown, bytes, bits, usually_bits };

/// Classifies the unit after a rate's prefix. Letter case matters only for B (bytes) and b (bits).
RateUnit rate_unit(const std::string& unit) {
  static const RE2 bytes("B(ps|(?i:/s|/sec))?|(?i:bytes?(/s|/sec|ps)?)");
  static const RE2 bits("(?i:bits?(/s|/sec|ps)?|be)");
  static const RE2 short_bits("(b(?i:/s|/sec|ps)?)?");
  if (RE2::FullMatch(unit, bytes)) return RateUnit::bytes;
  if (RE2::FullMatch(unit, bits)) return RateUnit::bits;
  return RE2::FullMatch(unit, short_bits) ? RateUnit::usually_bits : RateUnit::unknown;
}

double read_rate(std::string_view text, std::string_view origin, bool is_for_link) {
  static const RE2 parts("(?i)([kmgt])(i?)(.*)");
  const Quantity given = split(text).value_or(Quantity{});
  std::string prefix;
  std::string binary;
  std::string rest;
  const RateUnit unit = RE2::FullMatch(given.unit, parts, &prefix, &binary, &rest)
                            ? rate_unit(rest)
                            : RateUnit::unknown;
  const std::size_t power = std::string_view("kmgt").find(lowered(prefix)) + 1;
  const double rate = given.number * std::pow(binary.empty() ? 1000 : 1024, power);
  if (unit == RateUnit::unknown || rate < 1 || rate > 1e18)
    bad_input("{}: '{}' is not a link speed such as 10gbit, 25 Gbps or 1.2 GB/s", origin, text);
  // A small b clearly means bits in "Gb", whose writer minds the letter case, and in "gbps", which
  // is only said of links.
  const bool is_clear = (!rest.empty() && std::isupper(prefix[0]) != 0) || rest == "bps";
  if (unit == RateUnit::usually_bits && !is_for_link && !is_clear)
    bad_input("{}: '{}' may be bits or bytes; write such as 25 Gbit/s or 150 GB/s", origin, text);
  return unit == RateUnit::bytes ? rate : rate / 8;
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

std::optional<std::int64_t> try_parse_size(std::string_view text) {
  const std::optional<Quantity> given = split(text);
  if (!given || std::ranges::any_of(given->unit, [](char c) { return c < 'A'; }))
    return std::nullopt;
  // CLI11 knows the units, but takes only whole numbers of them.
  std::string factor = '1' + given->unit;
  try {
    CLI::AsSizeValue(/*kb_is_1000=*/false)(factor);
  } catch (const CLI::ValidationError&) {
    return std::nullopt;
  }
  const double bytes = given->number * std::stod(factor);
  if (bytes > 0x1p60 || (factor == "1" && bytes != std::floor(bytes))) return std::nullopt;
  return static_cast<std::int64_t>(bytes);
}

std::int64_t parse_size(std::string_view text, std::string_view origin) {
  const std::optional<std::int64_t> bytes = try_parse_size(text);
  if (!bytes) bad_input("{}: '{}' is not a size such as 4096, 64M or 1.5 GiB", origin, text);
  return *bytes;
}

double parse_rate(std::string_view text, std::string_view origin) {
  return read_rate(text, origin, true);
}

double parse_explicit_rate(std::string_view text, std::string_view origin) {
  return read_rate(text, origin, false);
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
