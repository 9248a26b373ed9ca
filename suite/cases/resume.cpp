#include <filesystem>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/cases/resume.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the parts of a context that must be equal for a run to be resumed. The hosts may differ.
/// Each key names its part in an error message.
boost::json::object setting_of(const boost::json::object& context, const std::string& origin) {
  boost::json::object setting;
  for (const char* key : {"seed", "commit", "build", "tuning"}) {
    if (const auto* value = context.if_contains(key)) setting[key] = *value;
  }
  setting["its kind of CPU"] = results::member_at(context, "machine/cpu");
  setting["its kind of GPU"] = results::member_at(context, "machine/gpu");
  const boost::json::value whole = context;
  for (const results::Node& rank : results::Node(whole, origin + ": context").at("ranks").items()) {
    for (const char* key : {"threads", "device", "simd"}) setting[key] = rank.at(key).value();
    const std::optional<results::Node> launcher = rank.find("kernel_launcher");
    setting["kernel launcher"] = launcher ? launcher->text() : "kokkos";
    setting["number of ranks"] = rank.at("rank").value();
  }
  return setting;
}

}  // namespace

void resume_report(const std::string& path, results::Report& report) {
  if (path.empty() || results::is_stream(path))
    results::bad_input("--resume needs --out with a file");
  if (!std::filesystem::exists(path) || std::filesystem::is_empty(path)) return;
  results::Report earlier = results::read_report(path);
  boost::json::object before = setting_of(earlier.context, path);
  for (const auto& now : setting_of(report.context, "this run")) {
    if (before[now.key()] == now.value()) continue;
    results::bad_input("cannot resume {}: this run differs from that one in {}", path,
                       std::string_view(now.key()));
  }
  report.cases = std::move(earlier.cases);
  if (const boost::json::object* warnings = earlier.context["warnings"].if_object())
    report.context.at("warnings").as_object().insert(warnings->begin(), warnings->end());
}

bool can_keep_result(const results::CaseResult& earlier, const Case& definition) {
  if (earlier.status == results::Status::wrong) return true;
  return earlier.status == results::Status::ok && earlier.checked() &&
         results::format_json(earlier.params) ==
             results::format_json(results::redacted(definition.params));
}

}  // namespace fusedstep::suite
