#include <cmath>
#include <cstdlib>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/lenient_object.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the value of a JSON number, or of a string that is a number without a unit.
std::optional<double> bare_number(const results::Node& node) {
  if (!node.value().is_string()) return node.number();
  const std::string text = node.text();
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end != text.c_str() && trimmed(end).empty() ? std::optional(number) : std::nullopt;
}

double read_share_floor(const results::Node& node) {
  const std::optional<double> bare = bare_number(node);
  if (!bare) return results::parse_share(node.text(), node.place());
  // 0.85 and 85 can each mean one thing only, but 1.05 may be 105% or 1.05%.
  if (*bare > 1 && *bare < 10)
    node.fail("this may be a ratio or in percent; write such as \"105%\"");
  return *bare <= 1 ? *bare : *bare / 100;
}

double read_time_ceiling(const results::Node& node) {
  if (const std::optional<double> bare = bare_number(node)) {
    if (*bare >= 0.1) node.fail("a bare number is in seconds; give a unit, as in \"5 us\"");
    return *bare;
  }
  if (normalized_name(node.text()).ends_with('m'))
    node.fail("m would be minutes; write such as \"5 ms\"");
  return results::parse_duration(node.text(), node.place());
}

double read_rate_floor(const results::Node& node, const results::FleetMetric& kind) {
  if (const std::optional<double> bare = bare_number(node)) {
    if (*bare < 1e6)
      node.fail("a bare number is in bytes a second; give a unit, as in \"12 GB/s\"");
    return *bare;
  }
  // Memory bandwidth is never given in bits, so "150 Gb/s" is taken for a typing error.
  const std::string text = node.text();
  if (!kind.is_for_links && text.find('B') == std::string::npos &&
      normalized_name(text).find("byte") == std::string::npos)
    node.fail("give a rate in bytes, such as \"150 GB/s\"");
  return results::parse_explicit_rate(text, node.place());
}

/// Reads one floor. An ambiguous value is refused, since a floor that is read too low would pass
/// every host.
double read_floor(const results::Node& node, const results::FleetMetric& kind) {
  double floor = 0;
  if (kind.unit == "1") {
    floor = read_share_floor(node);
  } else {
    floor = kind.is_time() ? read_time_ceiling(node) : read_rate_floor(node, kind);
  }
  if (!std::isfinite(floor) || floor <= 0) node.fail("give a number above 0");
  return floor;
}

}  // namespace

std::map<std::string, results::MetricValues> read_floors(const std::string& path) {
  const boost::json::value document =
      results::parse_json(results::read_file(path, 1 << 20), path, results::Syntax::relaxed);
  const results::Node top(document, path);
  LenientObject::require_schema(top, "fusedstep-floors/1", false);
  const LenientObject parts(top, {"schema", "about", "socket", "gpu", "link"});
  std::map<std::string, results::MetricValues> floors;
  for (const std::string part : {"socket", "gpu", "link"}) {
    const std::optional<results::Node> node = parts.find(part);
    if (!node) continue;
    const LenientObject given(*node);
    std::vector<std::string_view> names;
    for (const results::FleetMetric& kind : results::fleet_metrics) {
      if (kind.is_for_links != (part == "link")) continue;
      const std::string name(names.emplace_back(kind.name));
      if (const auto value = given.find(name)) floors[part][name] = read_floor(*value, kind);
    }
    given.allow_only(names);
  }
  if (floors.empty()) top.fail("it sets no floor");
  return floors;
}

}  // namespace fusedstep::suite
