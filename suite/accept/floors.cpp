#include <cmath>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/typed_object.hpp>

namespace fusedstep::suite {
namespace {

double read_floor(const results::Node& node, const results::FigureKind& kind) {
  const bool is_text = node.value().is_string();
  if (kind.unit == "1") {
    const std::string text = is_text ? node.text() : results::plain_text(node.value());
    return text == "1" || text == "1.0" ? 1 : results::parse_share(text, node.place());
  }
  if (is_text) {
    if (kind.is_time()) return results::parse_duration(node.text(), node.place());
    // For a link, 100G is bits. For memory it would be a floor that nothing can fail.
    if (!kind.of_links && node.text().find('B') == std::string::npos)
      node.fail("give a rate in bytes, such as \"150 GB/s\"");
    return results::parse_rate(node.text(), node.place());
  }
  const double number = node.number();
  if (!std::isfinite(number) || (kind.is_time() ? number <= 0 || number >= 1 : number < 1e5)) {
    node.fail(kind.is_time()
                  ? "a bare number is in seconds; give a unit, as in \"5 us\""
                  : "a bare number is in bytes a second; give a unit, as in \"12 GB/s\"");
  }
  return number;
}

}  // namespace

std::map<std::string, results::Figures> read_floors(const std::string& path) {
  const boost::json::value document =
      results::parse_json(results::read_file(path, 1 << 20), path, results::Syntax::typed);
  const results::Node top(document, path);
  TypedObject::require_schema(top, "fusedstep-floors/1", false);
  const TypedObject parts(top, {"schema", "about", "socket", "gpu", "link"});
  std::map<std::string, results::Figures> floors;
  for (const std::string part : {"socket", "gpu", "link"}) {
    const std::optional<results::Node> node = parts.find(part);
    if (!node) continue;
    const TypedObject given(*node);
    std::vector<std::string_view> names;
    for (const results::FigureKind& kind : results::figure_kinds) {
      if (kind.of_links != (part == "link")) continue;
      const std::string name(names.emplace_back(kind.name));
      if (const auto value = given.find(name)) floors[part][name] = read_floor(*value, kind);
    }
    given.allow_only(names);
  }
  if (floors.empty()) top.fail("it sets no floor");
  return floors;
}

}  // namespace fusedstep::suite
