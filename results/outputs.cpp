#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include <re2/re2.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/outputs.hpp>

namespace fusedstep::results {
namespace {

/// How to recognise one kind of output.
struct Signature {
  OutputKind kind;
  std::string_view name;
  /// A regular expression for the start of the file, so that a truncated file is recognised too.
  const char* start;
};

constexpr auto signatures = std::to_array<Signature>({
    {OutputKind::report, "a report", R"(\{\s*"schema":\s*"fusedstep-report/)"},
    {OutputKind::baseline, "a baseline", R"(\{\s*"schema":\s*"fusedstep-baseline/)"},
    {OutputKind::profile, "a profile", R"((?i)\{\s*"schema":\s*"fusedstep-profile/)"},
    {OutputKind::trace, "a trace", R"(\{\s*"schema":\s*"fusedstep-trace/)"},
    {OutputKind::comparison, "a comparison",
     R"(\{\s*"schema":\s*"fusedstep-comparison/|case +verdict +base +new |\*\*The gate |)"
     R"(<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="fusedstep compare")"},
    {OutputKind::history, "a history",
     R"(\{\s*"schema":\s*"fusedstep-history/|.*\n\d+ reports? in \d+ runs?, with )"},
    {OutputKind::page, "a page", R"((?s)<!DOCTYPE html>.*<title>fusedstep report</title>)"},
    {OutputKind::exported, "an export",
     R"(report,started,label,|\{\s*"context":\s*\{[^{}]*"executable":\s*"fusedstep")"},
    {OutputKind::machine_info, "a description of a machine",
     R"(\{\s*"command":\s*\[.*\],\s*"commit":)"},
    {OutputKind::shapes, "a list of shapes", R"(\[\s*\{\s*"name":.*,\s*"shape":)"},
    {OutputKind::inspection, "an inspection",
     R"(\[?\s*\{\s*"path":.*,\s*("step": \d+,\s*)?"whole":)"},
    {OutputKind::trace_difference, "a difference of traces",
     R"((?s)\{.*"same": (true|false),\s*"settings": \{)"},
    {OutputKind::replay_outcome, "the outcome of a replay", R"(\{\s*"params":\s*\[)"},
    {OutputKind::weights, "a file of weights that train saved",
     R"((?s).{0,8}\{"__metadata__":\{"schema":"fusedstep-weights/)"},
});

std::string start_of(const std::string& path) {
  std::string start(1 << 16, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) bad_input("cannot read {}, to see whether it may be replaced", path);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  if (start.starts_with("\xef\xbb\xbf")) start.erase(0, 3);
  return start.erase(0, start.find_first_not_of(" \t\r\n"));
}

const Signature* signature_of(const std::string& start) {
  const auto* found = std::ranges::find_if(signatures, [&](const Signature& signature) {
    return RE2::PartialMatch(start, RE2(fmt::format("^(?:{})", signature.start), RE2::Latin1));
  });
  return found != signatures.end() ? found : nullptr;
}

/// Returns the file's top-level object, or an empty one if the file is not a JSON object.
json::object members_of(const std::string& path) {
  try {
    json::value document = read_json(path);
    return document.is_object() ? std::move(document.as_object()) : json::object();
  } catch (const std::invalid_argument&) {
    return {};
  }
}

/// Returns the signature that matches a file, or null if the program did not write it.
const Signature* identify(const std::string& path, const std::string& start) {
  const Signature* found = signature_of(start);
  // The input of `replay` may start just as its output does, but has no digest.
  if (found != nullptr && found->kind == OutputKind::replay_outcome)
    return members_of(path).contains("digest") ? found : nullptr;
  if (found != nullptr || !start.starts_with('{')) return found;
  // Other tools sort the members of JSON, and the schema may then stand last.
  return signature_of(format_json({{"schema", member_at(members_of(path), "schema")}}));
}

}  // namespace

void require_replaceable(const std::string& path, OutputKind kind, std::string_view flag) {
  require_writable(path);
  if (std::error_code absent; is_stream(path) || !std::filesystem::exists(path, absent)) return;
  const std::string start = start_of(path);
  if (start.empty()) return;
  const Signature* found = identify(path, start);
  if (found != nullptr && found->kind == kind) return;
  if (found != nullptr && found->kind == OutputKind::report && kind == OutputKind::merged_sweep &&
      !member_at(members_of(path), "context/sweep/merged_shares").is_null())
    return;
  const auto* wanted = std::ranges::find(signatures, kind, &Signature::kind);
  bad_input("{} {} would overwrite {} that is not {}; name another file, or remove that one", flag,
            path, found != nullptr ? found->name : "a file",
            wanted != signatures.end() ? wanted->name : "a merged sweep");
}

}  // namespace fusedstep::results
