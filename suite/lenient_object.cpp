#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/lenient_object.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {

using results::Node;

LenientObject::LenientObject(Node node, const std::map<std::string, std::string>& aliases)
    : node_(std::move(node)) {
  for (const auto& [typed, member] : node_.members()) {
    std::string key = normalized_name(typed);
    std::ranges::replace(key, ' ', '_');
    if (aliases.contains(key)) key = aliases.at(key);
    if (!members_.emplace(key, member).second)
      member.fail(fmt::format("the key \"{}\" is repeated", key));
  }
}

void LenientObject::require_schema(const Node& top, std::string_view wanted, bool needed) {
  const std::optional<Node> schema = LenientObject(top).find("schema");
  if (schema ? normalized_name(schema->text()) == normalized_name(wanted) : !needed) return;
  boost::json::object named;
  if (schema) named["schema"] = schema->value();
  const boost::json::value document = named;
  results::require_schema(Node(document, top.place()), wanted);
}

std::optional<Node> LenientObject::find(const std::string& key) const {
  const auto found = members_.find(key);
  return found != members_.end() ? std::optional(found->second) : std::nullopt;
}

Node LenientObject::at(const std::string& key) const {
  if (members_.contains(key)) return members_.at(key);
  for (const auto& [typed, member] : members_) {
    if (!detail::suggestion(typed, key).empty())
      node_.fail(fmt::format("unknown key \"{}\"{}", typed, detail::suggestion(typed, key)));
  }
  node_.fail(fmt::format("\"{}\" is missing", key));
}

void LenientObject::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& [key, member] : members_) {
    if (std::ranges::count(keys, key) > 0) continue;
    const std::string names = fmt::to_string(fmt::join(keys, ", "));
    node_.fail(fmt::format("unknown key \"{:.200}\"; choose from {}{}", key, names,
                           detail::suggestion(key, names)));
  }
}

boost::json::object LenientObject::plain() const {
  boost::json::object object;
  for (const auto& [key, member] : members_) object[key] = member.value();
  return object;
}

}  // namespace fusedstep::suite
