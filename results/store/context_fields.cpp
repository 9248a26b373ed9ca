#include <algorithm>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

void flatten(const std::string& name, const json::value& value, ContextFields& fields) {
  if (const json::object* object = value.if_object()) {
    for (const auto& member : *object)
      flatten(fmt::format("{}.{}", name, std::string_view(member.key())), member.value(), fields);
  } else if (std::string text = plain_text(value); !value.is_null() && !text.empty()) {
    fields[name] = std::move(text);
  }
}

/// Collects distinct values, in the order in which they first occur.
class Distinct {
 public:
  void add(const std::string& value) {
    if (seen_.insert(value).second) values.push_back(value);
  }

  std::vector<std::string> values;

 private:
  std::set<std::string> seen_;
};

/// Adds one field for each property of the ranks, with all distinct values that it has.
void add_ranks(const json::array& ranks, ContextFields& fields) {
  static const std::map<std::string_view, std::string> names{
      {"host", "hosts"},
      {"cpus", "binding"},
      {"threads", "threads"},
      {"device", "device"},
      {"simd", "simd"},
      {"oversubscribed", "oversubscribed"},
      {"kernel_launcher", "kernel_launcher"}};
  if (!ranks.empty()) fields["ranks"] = fmt::to_string(ranks.size());
  for (const auto& [key, name] : names) {
    Distinct found;
    for (const json::value& rank : ranks) {
      if (rank.is_object() && rank.get_object().contains(key)) found.add(plain_text(rank.at(key)));
    }
    if (key == "host") std::ranges::sort(found.values);
    if (!found.values.empty()) fields[name] = fmt::to_string(fmt::join(found.values, " "));
  }
  // Ranks that name no launcher were written by a version that had only Kokkos.
  if (fields.contains("device")) fields.emplace("kernel_launcher", "kokkos");
}

std::vector<std::string> values_of(const std::vector<const ContextFields*>& side,
                                   const std::string& name) {
  Distinct found;
  for (const ContextFields* fields : side) found.add(field_or_empty(*fields, name));
  return found.values;
}

std::vector<std::string> modules_in(const std::vector<std::string>& lists) {
  Distinct found;
  for (const std::string& list : lists) {
    std::istringstream words(list);
    for (std::string word; std::getline(words, word, ':');) found.add(word);
  }
  return found.values;
}

/// Reduces two values of LOADEDMODULES to the modules that only one of them has, since a site loads
/// dozens. If only their order differs, they stay whole.
void keep_differing_modules(std::vector<std::string>& before, std::vector<std::string>& after) {
  const auto without = [](std::vector<std::string> these, const std::vector<std::string>& those) {
    std::erase_if(these,
                  [&](const std::string& one) { return std::ranges::count(those, one) > 0; });
    return these;
  };
  auto gone = without(modules_in(before), modules_in(after));
  auto come = without(modules_in(after), modules_in(before));
  if (gone.empty() && come.empty()) return;
  before = std::move(gone);
  after = std::move(come);
}

std::string listed(std::vector<std::string> values) {
  constexpr std::size_t limit = 8;
  if (values.empty()) values.emplace_back();
  std::ranges::replace(values, std::string(), std::string("none"));
  return join_truncated(values, limit);
}

}  // namespace

ContextFields flatten_context(const json::object& context) {
  static const std::set<std::string_view> of_one_launch{"command", "started", "run_id", "ranks",
                                                        "reproduce"};
  ContextFields fields;
  for (const auto& member : context) {
    if (!of_one_launch.contains(member.key())) flatten(member.key(), member.value(), fields);
  }
  std::erase_if(fields, [](const auto& entry) {
    const std::string& name = entry.first;
    return name.starts_with("slurm.") && (name.ends_with("_ID") || name.ends_with("_NODELIST"));
  });
  // A sweep passes its run id on to its launches, among its flags.
  if (const auto flags = fields.find("sweep.flags"); flags != fields.end()) {
    static const RE2 run_id(R"(^--run-id=\S* ?| --run-id=\S*)");
    RE2::Replace(&flags->second, run_id, "");
  }
  const auto rename = [&](const char* from, const char* to) {
    if (auto entry = fields.extract(from)) fields.emplace(to, std::move(entry.mapped()));
  };
  if (const json::value* ranks = context.if_contains("ranks");
      ranks != nullptr && ranks->is_array())
    add_ranks(ranks->get_array(), fields);
  // "machine.host" is redundant if it is the only host.
  if (!fields.contains("hosts") ||
      field_or_empty(fields, "hosts") == field_or_empty(fields, "machine.host"))
    rename("machine.host", "hosts");
  rename("environment.LOADEDMODULES", "modules");
  return fields;
}

std::string field_or_empty(const ContextFields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found != fields.end() ? found->second : "";
}

bool has_emulated_gpu(const ContextFields& fields) {
  return field_or_empty(fields, "device").find("emulated") != std::string::npos;
}

std::string hardware_of(const ContextFields& fields) {
  const std::string cpus = field_or_empty(fields, "machine.cpus");
  std::vector<std::string> parts{
      field_or_empty(fields, "machine.cpu"), cpus.empty() ? "" : cpus + " CPUs",
      field_or_empty(fields, "machine.architecture"), field_or_empty(fields, "machine.gpu")};
  std::erase(parts, "");
  return parts.empty() ? "unknown hardware" : fmt::to_string(fmt::join(parts, ", "));
}

std::vector<ContextDifference> differences(const std::vector<const ContextFields*>& before,
                                           const std::vector<const ContextFields*>& after) {
  std::set<std::string> names;
  for (const auto* side : {&before, &after}) {
    for (const ContextFields* fields : *side) {
      for (const auto& entry : *fields) names.insert(entry.first);
    }
  }
  std::vector<ContextDifference> found;
  for (const std::string& name : names) {
    std::vector<std::string> old = values_of(before, name);
    std::vector<std::string> now = values_of(after, name);
    if (std::set(old.begin(), old.end()) == std::set(now.begin(), now.end())) continue;
    if (name == "modules") keep_differing_modules(old, now);
    found.push_back({name, listed(old), listed(now)});
  }
  return found;
}

std::string to_string(const ContextDifference& difference) {
  return fmt::format("{}: {} -> {}", difference.name, difference.before, difference.after);
}

json::array to_json(const std::vector<ContextDifference>& differences) {
  json::array all;
  for (const auto& [name, before, after] : differences)
    all.push_back({{"name", name}, {"before", before}, {"after", after}});
  return all;
}

}  // namespace fusedstep::results
