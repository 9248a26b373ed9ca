#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/lenient_object.hpp>
#include <fusedstep/suite/plans/plan.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using results::Node;

constexpr std::int64_t most_plan_bytes = 16 << 20;

LenientObject read_axes(const Node& node) {
  return LenientObject(node,
                       std::map<std::string, std::string>{{"type", "dtype"}, {"size", "bytes"}});
}

void require_few_enough(double points) {
  if (points > Plan::max_points)
    bad_input("there are more than {} cases, ranks and threads included", Plan::max_points);
}

/// Returns the values of an axis, which is a list or one value. If the option `takes_list` itself,
/// a list of numbers is one value.
std::vector<Node> values_on(const Node& axis, bool takes_list) {
  const json::array* array = axis.value().if_array();
  if (array == nullptr) return {axis};
  if (array->empty()) axis.fail("the list is empty");
  results::with_error_prefix(axis.place(),
                             [&] { require_few_enough(static_cast<double>(array->size())); });
  return takes_list && array->front().is_number() ? std::vector{axis} : axis.items();
}

std::vector<int> read_counts(const std::optional<Node>& axis, int most) {
  std::vector<int> counts;
  for (const Node& node : axis ? values_on(*axis, false) : std::vector<Node>()) {
    const std::int64_t count = std::get<std::int64_t>(read_value(OptionType::count, node));
    if (count < 1 || count > most) node.fail(fmt::format("{} is not from 1 to {}", count, most));
    counts.push_back(static_cast<int>(count));
  }
  return counts;
}

Axis read_axis(const Option& option, const Node& node) {
  const OptionType type = option.field.type;
  Axis axis{option.name, {}};
  for (const Node& value : values_on(node, type == OptionType::list || type == OptionType::words))
    axis.values.push_back(read_value(type, value));
  return axis;
}

/// Reads one entry of a plan's `cases`. `common` has the plan's own axes. Each applies to the entry
/// if its kind has that option and the entry does not set it.
PlanEntry read_entry(const Node& node, const std::optional<LenientObject>& common) {
  const LenientObject own = read_axes(node);
  const auto axis = [&](const std::string& name) {
    return own.find(name) || !common ? own.find(name) : common->find(name);
  };
  std::string command = normalized_name(own.at("command").text());
  std::ranges::replace(command, '_', ' ');
  PlanEntry entry{
      .kind = results::with_error_prefix(node.place(), [&] { return &find_kind(command); }),
      .place = node.place(),
      .ranks = read_counts(axis("ranks"), Plan::max_ranks),
      .threads = read_counts(axis("threads"), max_threads)};

  std::vector<std::string_view> keys{"command", "about", "ranks", "threads"};
  for (const Option& option : entry.kind->options) {
    keys.push_back(option.name);
    if (const auto given = axis(option.name)) entry.axes.push_back(read_axis(option, *given));
  }
  own.allow_only(keys);
  return entry;
}

/// Checks the plan's common axes, even those that every entry overrides.
void require_valid_axes(const LenientObject& common, const Plan& plan) {
  read_counts(common.find("ranks"), Plan::max_ranks);
  read_counts(common.find("threads"), max_threads);
  std::set<std::string_view> keys{"ranks", "threads"};
  for (const PlanEntry& entry : plan.entries) {
    for (const Option& option : entry.kind->options) {
      const std::optional<Node> given = common.find(option.name);
      if (keys.insert(option.name).second && given) read_axis(option, *given);
    }
  }
  common.allow_only({keys.begin(), keys.end()});
}

/// Adds an entry's points to a running count.
void count_points(const PlanEntry& entry, double& all) {
  auto points = static_cast<double>(std::max<std::size_t>(entry.ranks.size(), 1) *
                                    std::max<std::size_t>(entry.threads.size(), 1));
  for (const Axis& axis : entry.axes) points *= static_cast<double>(axis.values.size());
  all += points;
  results::with_error_prefix(entry.place, [&] { require_few_enough(all); });
}

Plan built_in_plan(const build::NamedText& text) {
  Plan plan = plan_of(results::parse_json(text.text, text.name, results::Syntax::strict),
                      std::string(text.name));
  plan.built_in = true;
  return plan;
}

}  // namespace

void Plan::require_small_enough() const {
  double all = 0;
  for (const PlanEntry& entry : entries) count_points(entry, all);
}

std::string built_in_plan_names() { return detail::names_of(build::plans()); }

Plan load_plan(const std::string& name) {
  for (const build::NamedText& text : build::plans()) {
    if (text.name == normalized_name(name)) return built_in_plan(text);
  }
  // The first word of a name, such as "strong", is enough, unless a file is called that.
  std::error_code absent;
  const bool exists = std::filesystem::exists(name, absent);
  for (const build::NamedText& text : build::plans()) {
    if (!exists && text.name.substr(0, text.name.find('_')) == normalized_name(name))
      return built_in_plan(text);
  }
  if (!exists) {
    bad_input("unknown plan '{}'; give one of {}, or the path of a plan file{}", name,
              built_in_plan_names(),
              detail::suggestion(normalized_name(name), built_in_plan_names()));
  }
  return plan_of(results::parse_json(results::read_file(name, most_plan_bytes), name,
                                     results::Syntax::relaxed),
                 name);
}

Plan plan_of(const json::value& document, const std::string& origin) {
  const Node whole(document, origin);
  LenientObject::require_schema(whole, "fusedstep-plan/1", false);
  const LenientObject top(whole, {"schema", "about", "axes", "cases"});
  std::optional<LenientObject> common;
  if (const auto axes = top.find("axes")) common = read_axes(*axes);

  Plan plan;
  double points = 0;
  for (const Node& node : values_on(top.at("cases"), false))
    count_points(plan.entries.emplace_back(read_entry(node, common)), points);
  if (common) require_valid_axes(*common, plan);
  return plan;
}

}  // namespace fusedstep::suite
