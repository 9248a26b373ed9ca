#include <algorithm>
#include <filesystem>
#include <fstream>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/store/report_files.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/replay/replay.hpp>
#include <fusedstep/suite/reproduce/checkpoint_record.hpp>
#include <fusedstep/suite/reproduce/record.hpp>
#include <fusedstep/suite/reproduce/report_record.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// Returns whether a path is a folder or an HDF5 file. It reads nothing from a pipe.
bool looks_like_checkpoint(const std::string& path) {
  constexpr std::string_view signature = "\x89HDF";
  std::error_code absent;
  if (std::filesystem::is_directory(path, absent)) return true;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  std::string start(signature.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == signature || path.ends_with(".h5");
}

Case define_replay(const std::string& path) {
  Case definition{.id = "replay/case", .inputs = {path}};
  const auto replayed = std::make_shared<const ReplayCase>(read_replay_case(path));
  definition.params["case_hash"] = std::to_string(replayed->file_hash);
  definition.bytes_needed = [](const Job& /*job*/) { return 0.0; };  // Its reader limits its size.
  definition.perform = [replayed](const Job& job, const RunOptions& /*run*/,
                                  results::CaseResult& result) {
    const CheckResult checked = check_replay(job, *replayed);
    result.digest = checked.digest;
    return checked.fault;
  };
  return definition;
}

/// The outcome of a replay has a digest, but neither its inputs nor its seed.
void add_replay_outcome(const results::Node& top, const ReproduceOptions& options, Record& record) {
  if (options.data.size() != 1) {
    top.fail(
        "it is the outcome of a replay, which does not hold its inputs; give the replay case with "
        "--data, and any --seed that it had");
  }
  const auto define = [path = options.data[0]](const Arguments&, const JobFacts&) {
    return define_replay(path);
  };
  record.cases.push_back({.id = "replay/case",
                          .define = define,
                          .kind = "replay",
                          .seed = options.seed.value_or(0),
                          .digest = top.at("digest").text()});
  record.is_report = false;
  record.add_note("The outcome of a replay records neither its case, its seed nor its machine.");
}

void add_json_file(const ReproduceOptions& options, const IdFilter& is_wanted, Record& record) {
  const boost::json::value document = results::read_json(record.path);
  const results::Node top(document, record.path);
  const std::string schema = results::schema_of(document);
  const auto has = [&](const char* key) {
    return document.is_object() && document.get_object().contains(key);
  };
  if (schema.starts_with("fusedstep-baseline/")) {
    results::require_schema(top, results::baseline_schema);
    for (const results::Node& entry : top.at("reports").items())
      add_report(entry.at("report"), options, is_wanted, record);
  } else if (schema.empty() && has("params") && has("digest")) {
    add_replay_outcome(top, options, record);
  } else if (schema.empty() && has("params") && has("steps")) {
    top.fail("it is a replay case, which has no digest; run it with fusedstep replay");
  } else {
    add_report(top, options, is_wanted, record);
  }
}

}  // namespace

void Record::add_note(std::string sentence) {
  constexpr std::size_t most_notes = 20;
  if (notes.size() < most_notes && std::ranges::count(notes, sentence) == 0)
    notes.push_back(std::move(sentence));
}

void refuse_recorded_case(const Record& record, const std::string& id, std::string_view cause) {
  bad_input(
      "{}: {:.300} cannot be repeated: {:.600}. If the file is from a later release, use that one; "
      "--filter selects other cases",
      record.path, id, cause);
}

Record read_record(const std::string& path, const std::string& filter,
                   const ReproduceOptions& options) {
  const CaseFilter pattern(filter);
  const IdFilter is_wanted = [&](const std::string& id) { return pattern.matches(id); };
  Record record{.path = path};
  if (looks_like_checkpoint(path)) {
    add_checkpoint(options, record);
  } else {
    add_json_file(options, is_wanted, record);
  }
  std::erase_if(record.cases, [&](const RecordedCase& one) { return !is_wanted(one.id); });
  if (record.cases.empty() && filter.empty()) bad_input("{} has no cases", path);
  if (record.cases.empty())
    bad_input("--filter: '{:.200}' matches no case of {}; --list shows their ids", filter, path);
  for (const RecordedCase& one : record.cases) {
    if (options.seed && one.define && one.seed != *options.seed) {
      bad_input("--seed is {}, but {} was made with the seed {}; leave the flag out", *options.seed,
                path, one.seed);
    }
  }
  return record;
}

}  // namespace fusedstep::suite
