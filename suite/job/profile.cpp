#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/report.hpp>
#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/lenient_object.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::Node;

constexpr std::string_view profile_schema = "fusedstep-profile/1";

json::object read_part(const std::string& name, const Node& typed) {
  const LenientObject part(typed, {"settings", "speedup", "case", "hardware", "device",
                                   "kernel_launcher", "ranks", "threads", "started", "commit"});
  std::vector<std::string_view> names;
  for (const Knob& knob : knobs()) {
    if (knob.part == name) names.push_back(knob.name);
  }
  const LenientObject settings(part.at("settings"), names);
  json::object plain = part.plain();
  json::object& values = plain["settings"].emplace_object();
  JobOptions options;
  for (const Knob& knob : knobs()) {
    const std::optional<Node> value = settings.find(knob.name);
    if (!value) continue;
    knob.set(options, *value);
    values[knob.name] = knob.get(options);
  }
  return plain;
}

/// Returns the facts of the job that a part's speed-up depends on.
json::object conditions_of(const Job& job, const json::object& context) {
  return {{"hardware", results::hardware_of(results::flatten_context(context))},
          {"device", job.devices().kind},
          {"kernel_launcher", job.devices().launcher},
          {"ranks", job.ranks().size()},
          {"threads", context.at("ranks").at(0).at("threads")}};
}

/// Collective. Returns the settings of a part that this job can take, and warns if the part was
/// tuned under other conditions.
json::object settings_that_apply(const Job& job, const MachineProfile& profile,
                                 std::string_view name) {
  const json::object here = conditions_of(job, describe_context(job, {}));
  const std::vector<std::string> simd = common_simd(job.ranks());
  json::object part = profile.parts.at(name).get_object();
  // A part that a tuner wrote names its device, and its launcher unless that was Kokkos.
  if (part.contains("device")) part.emplace("kernel_launcher", "kokkos");
  const auto differs = [&](const char* key) {
    return part.contains(key) && normalized_name(results::plain_text(part.at(key))) !=
                                     normalized_name(results::plain_text(here.at(key)));
  };
  const auto warn = [&](const std::string& text) {
    job.ranks().print_from_root(
        fmt::format("warning: the {} part of {} {}", name, profile.path, text));
  };
  for (const char* key :
       {"hardware", "device", "kernel_launcher", name == "comm" ? "ranks" : "threads"}) {
    if (!differs(key)) continue;
    warn(fmt::format("was tuned with {} {}, but this job has {}{}", key,
                     results::plain_text(part.at(key)), results::plain_text(here.at(key)),
                     key == std::string_view("device") ? ", so it is left out" : ""));
  }
  if (differs("device")) return {};
  json::object settings = part.at("settings").as_object();
  if (differs("threads")) settings.erase("threads");
  const std::string set =
      settings.contains("simd") ? results::plain_text(settings["simd"]) : "auto";
  if (set != "auto" && std::ranges::count(simd, set) == 0) {
    warn(fmt::format("has simd {}, which is not on every rank and is left out", set));
    settings.erase("simd");
  }
  return settings;
}

}  // namespace

std::string MachineProfile::digest() const {
  json::object settings;
  for (const auto& part : parts) settings[part.key()] = part.value().at("settings");
  return digest_of(results::format_json(settings));
}

MachineProfile read_profile(const std::string& path) {
  constexpr std::int64_t most_bytes = 1 << 20;
  const json::value document =
      results::parse_json(results::read_file(path, most_bytes), path, results::Syntax::relaxed);
  const Node whole(document, path);
  LenientObject::require_schema(whole, profile_schema, true);
  const LenientObject top(whole, {"schema", "about", "kernel", "comm"});
  MachineProfile profile{path};
  if (const auto about = top.find("about")) profile.about = about->value();
  for (const char* name : {"kernel", "comm"}) {
    if (const auto part = top.find(name)) profile.parts[name] = read_part(name, *part);
  }
  return profile;
}

MachineProfile broadcast_profile(const Ranks& ranks, const std::string& path) {
  std::string text;
  ranks.on_root([&] { text = results::format_json(read_profile(path).parts); });
  return {path,
          results::parse_json(ranks.gather(text)[0], path, results::Syntax::strict).as_object()};
}

JobOptions profiled_options(const Job& job, const MachineProfile& profile) {
  JobOptions options = job.options();
  if (profile.parts.empty()) return options;
  options.profile = profile.path;
  options.profile_digest = profile.digest();
  for (const auto& part : profile.parts) {
    json::object settings = settings_that_apply(job, profile, part.key());
    for (const Knob& knob : knobs()) {
      if (settings.contains(knob.name) && !options.fixed_knobs.contains(knob.name))
        knob.set(options, Node(settings[knob.name], profile.path));
    }
  }
  // A value that these ranks cannot take is the profile's fault.
  try {
    const Job trial(job, options);
  } catch (const SharedFailure& failure) {
    throw SharedFailure(failure.code(), fmt::format("{}: {}", profile.path, failure.what()));
  }
  return options;
}

void store_in_profile(const Job& tuned, results::OutputFile& file, const std::string& part,
                      const std::string& case_id, double speedup) {
  const json::object context = describe_context(tuned, {});
  tuned.ranks().on_root([&] {
    json::object settings;
    for (const Knob& knob : knobs()) {
      if (knob.part == part && knob.is_changed(tuned.options()))
        settings[knob.name] = knob.get(tuned.options());
    }
    json::object found{{"settings", settings}, {"speedup", speedup}, {"case", case_id}};
    for (const auto& condition : conditions_of(tuned, context)) found.insert(condition);
    if (tuned.devices().launcher == "kokkos") found.erase("kernel_launcher");
    for (const char* key : {"started", "commit"}) found[key] = context.at(key);

    json::object document{{"schema", profile_schema}};
    if (std::error_code absent; std::filesystem::is_regular_file(file.path(), absent)) {
      const MachineProfile earlier = read_profile(file.path());
      if (!earlier.about.is_null()) document["about"] = earlier.about;
      for (const auto& kept : earlier.parts) document.insert(kept);
    }
    document[part] = std::move(found);
    file.write(results::format_json(results::redacted(document)));
  });
}

}  // namespace fusedstep::suite
