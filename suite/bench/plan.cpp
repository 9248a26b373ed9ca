#include <filesystem>
#include <map>

#include <regex.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/plan.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using results::Node;

constexpr std::string_view plan_schema = "fusedstep-plan/1";

/// An object whose keys are in the program's own spelling.
json::value with_folded_keys(const Node& node) {
  json::object object;
  for (const auto& [key, member] : node.members()) {
    if (!object.emplace(folded(key), member.value()).second) member.fail("the key is repeated");
  }
  return object;
}

PlanEntry read_entry(const Node& typed) {
  const json::value object = with_folded_keys(typed);
  const Node node(object, typed.place());
  const std::string command = folded(node.at("command").text());
  PlanEntry entry{
      results::at_place(node.place(),
                        [&] { return &detail::find_named(case_kinds(), command, "command"); }),
      {},
      node.place()};

  std::vector<std::string_view> keys{"command", "about"};
  for (const Parameter& parameter : entry.kind->parameters) {
    keys.push_back(parameter.name);
    const std::optional<Node> given = node.find(parameter.name);
    if (!given) continue;
    json::array& values = entry.axes[parameter.name].emplace_array();
    const json::array* array = given->value().if_array();
    const bool takes_list =
        parameter.type == Parameter::Type::list || parameter.type == Parameter::Type::words;
    const bool is_one_list =
        takes_list && array != nullptr && !array->empty() && array->front().is_number();
    for (const Node& value :
         array != nullptr && !is_one_list ? given->items() : std::vector{*given}) {
      values.push_back(read_parameter(parameter.type, value));
    }
    if (values.empty()) given->fail("the list is empty");
  }
  node.allow_only(keys);
  return entry;
}

std::vector<PlanEntry> read_entries(const json::value& document, const std::string& origin) {
  const json::value object = with_folded_keys(Node(document, origin));
  const Node top(object, origin);
  if (const auto schema = top.find("schema");
      schema && folded(schema->text()) != folded(plan_schema)) {
    schema->fail(fmt::format("this build reads {}, not {}", plan_schema, schema->text()));
  }
  top.allow_only({"schema", "about", "cases"});
  std::vector<PlanEntry> entries;
  for (const Node& node : top.at("cases").items()) entries.push_back(read_entry(node));
  if (entries.empty()) top.fail("the plan has no cases");
  return entries;
}

/// Every combination of the axes' values, the last axis changing fastest.
std::vector<json::object> points_of(const json::object& axes, std::size_t room) {
  std::vector<json::object> points(1);
  for (const auto& axis : axes) {
    const json::array& values = axis.value().as_array();
    if (points.size() * values.size() > room)
      bad_input("there are more than {} cases", Plan::max_cases);
    std::vector<json::object> grown;
    for (const json::object& point : points) {
      for (const json::value& value : values) grown.emplace_back(point)[axis.key()] = value;
    }
    points = std::move(grown);
  }
  return points;
}

class Filter {
 public:
  explicit Filter(const std::string& pattern) {
    if (regcomp(&regex_, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) {
      bad_input("--filter: '{}' is not a regular expression; write .* for any text", pattern);
    }
  }
  ~Filter() { regfree(&regex_); }
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;

  bool matches(const std::string& id) const {
    return regexec(&regex_, id.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t regex_{};
};

}  // namespace

Plan load_plan(const std::string& name) {
  if (folded(name) == "quick") {
    return {
        read_entries(results::parse_json(build::quick_plan, name, results::Syntax::strict), name),
        true};
  }
  if (std::error_code ignored; !std::filesystem::exists(name, ignored)) {
    bad_input("unknown plan '{}'; give quick, or the path of a plan file", name);
  }
  return plan_of(results::read_json(name), name);
}

Plan plan_of(const json::value& document, const std::string& origin) {
  return {read_entries(document, origin)};
}

std::vector<Case> cases_of(const Job& job, const Plan& plan, const std::string& filter) {
  const Filter wanted(filter);
  std::vector<Case> cases;
  std::map<std::string, json::value> ids;  // With their transports.
  for (const PlanEntry& entry : plan.entries) {
    results::at_place(entry.place, [&] {
      for (const json::object& point :
           points_of(entry.axes, Plan::max_cases - std::min(ids.size(), Plan::max_cases))) {
        Case definition = define_case(job, *entry.kind, point);
        const json::value* given = definition.params.if_contains("transport");
        const json::value transport = given != nullptr ? *given : nullptr;
        if (const auto twin = ids.find(definition.id);
            twin != ids.end() && twin->second != transport)
          definition.id += "/transport=" + results::plain_text(transport);
        const bool is_new = ids.emplace(definition.id, transport).second;
        if (is_new && wanted.matches(definition.id)) cases.push_back(std::move(definition));
      }
    });
  }
  if (cases.empty()) bad_input("--filter: '{}' matches no case; --list shows their ids", filter);
  return cases;
}

}  // namespace fusedstep::suite
