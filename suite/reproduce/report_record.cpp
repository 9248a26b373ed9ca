#include <algorithm>
#include <set>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/suite/cases/train_case.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/reproduce/report_record.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::CaseResult;
using results::Status;

/// Returns the words of an id, without those that `verify` and `reproduce` put in front.
std::vector<std::string_view> words_of_id(std::string_view id) {
  std::vector<std::string_view> words = split(id, "/");
  const std::ptrdiff_t prefix =
      words[0] == "verify" ? 2 : static_cast<int>(words[0] == "reproduce");
  words.erase(words.begin(), words.begin() + std::min(prefix, std::ssize(words)));
  words.resize(std::max<std::size_t>(words.size(), 2));
  return words;
}

/// Returns the kind of case that gives the digest of the case with this id. The digest of a tuner
/// of the machine, and of a unit in `accept`, is that of the benchmark that it checks.
const CaseKind& kind_of_id(const std::vector<std::string_view>& words) {
  if (words[0] == "accept") return find_kind("optim");
  if (words[0] != "tune") return find_kind(words[0]);
  if (words[1] == "kernel") return find_kind("optim");
  if (words[1] == "comm") return find_kind("comm");
  return find_kind(fmt::format("tune {}", words[1]));
}

/// Returns whether a member of `params` is no option, but a fact that a report adds, or an option
/// of the tuner or the acceptance around the case.
bool is_fact_of_launch(std::string_view name) {
  static const std::set<std::string_view> facts{
      "ranks",       "threads",        "device",    "kernel_launcher", "simd",  "shapes", "host",
      "data_digest", "model_modified", "transport", "model_digest",    "pairs", "rounds", "unit"};
  return facts.contains(name);
}

template <class SearchOptions>
void erase_options_of(Arguments& arguments) {
  SearchOptions search;
  for (const Option& option : option_table(search)) arguments.erase(option.name);
}

/// A search depends on the machine's memory, and a report holds what it found. So a training takes
/// those values. The digest of `tune batch` is that of its check, which needs one small trial.
void skip_searches(const CaseKind& kind, Arguments& arguments) {
  erase_options_of<BatchSearchOptions>(arguments);
  if (kind.name == "tune batch") {
    arguments.erase("batch");
    arguments["max_batch"] = tune::BatchOptions().start;
  } else if (kind.name == "train") {
    erase_options_of<RateSearchOptions>(arguments);
    for (const char* name : {"auto_lr", "auto_batch", "mode", "search_steps"})
      arguments.erase(name);
  }
}

/// Removes the options that only say where or how fast a case ran, and where it wrote.
void keep_computation(const CaseKind& kind, Arguments& arguments) {
  for (const Option& option : kind.options) {
    if (is_launch_option(option.name) || option.field.type == OptionType::output_folder)
      arguments.erase(option.name);
  }
  if (arguments.contains("batch")) arguments.erase("batch_per_worker");
  skip_searches(kind, arguments);
}

/// Reads those members of a case's `params` that are options of its kind.
Arguments read_arguments(const CaseKind& kind, const CaseResult& result, Record& record) {
  const boost::json::value params = result.params;
  Arguments arguments;
  for (const auto& [name, value] : results::Node(params, "params").members()) {
    const auto option = std::ranges::find(kind.options, name, &Option::name);
    if (option != kind.options.end()) {
      arguments[name] = read_value(option->field.type, value);
    } else if (!is_fact_of_launch(name)) {
      record.add_note(fmt::format(
          "This build knows no parameter '{:.80}', and has ignored it. If the file is from a later "
          "release, that may change the bits.",
          name));
    }
  }
  return arguments;
}

/// Returns why a case has no result that could be repeated, or an empty string if it has one.
std::string why_no_result(const CaseResult& result, const std::vector<std::string_view>& words) {
  if (words[0] == "accept" && words[1] != "unit") return "it probed a link between two hosts";
  if (words[0] == "replay") return "a report does not hold the inputs of a replay";
  if (result.details.contains("stopped"))
    return "a signal stopped it before its end; reproduce its checkpoint instead";
  if (result.status == Status::skipped) return "it was skipped: " + result.reason;
  if (result.status == Status::failed) return "it failed: " + result.reason;
  if (result.status == Status::ok && result.digest.empty())
    return "it has no digest, since it ran with -c 0";
  // A launch of a sweep that is wrong as a whole may not have said what it ran.
  return result.params.empty() ? "it has no params" : "";
}

/// Refuses a case whose id names another method than its `params`, since the verdict would be
/// printed beside the name of a case that has not run.
void require_truthful_id(const CaseResult& result, const std::vector<std::string_view>& words) {
  for (const char* name : {"optimizer", "codec", "dtype", "state"}) {
    const std::string start = fmt::format("{}=", name);
    const auto is_named = [&](std::string_view word) { return word.starts_with(start); };
    // A model's path may hold such a word too.
    if (result.params.contains(name) && std::ranges::any_of(words, is_named) &&
        std::ranges::count(words, start + result.param(name)) == 0)
      results::bad_input("its params have {}{:.80}, which its id contradicts", start,
                         result.param(name));
  }
}

RecordedCase read_recorded_case(const CaseResult& result, std::uint64_t seed, Record& record) {
  const std::vector<std::string_view> words = words_of_id(result.id);
  RecordedCase recorded{.id = result.id, .why_not_compared = why_no_result(result, words)};
  if (!recorded.why_not_compared.empty()) return recorded;

  require_truthful_id(result, words);
  const CaseKind& kind = kind_of_id(words);
  recorded.define = [&kind](const Arguments& arguments, const JobFacts& job) {
    return define_case(kind, arguments, job);
  };
  recorded.kind = kind.name;
  recorded.arguments = read_arguments(kind, result, record);
  // A batch that a search has found may be the whole data set, for which the reference is slow.
  recorded.is_checked = !recorded.arguments.contains("auto_batch");
  keep_computation(kind, recorded.arguments);
  recorded.seed = seed;
  recorded.inputs = {.shapes = result.param("shapes"),
                     .model = result.param("model_digest"),
                     .data = result.param("data_digest")};
  recorded.lacks_model_digest = recorded.inputs.model.empty() &&
                                (result.params.contains("model_modified") || words[0] == "accept");
  if (result.status == Status::wrong) {
    recorded.fault = result.reason.empty() ? "the file gives no reason" : result.reason;
  } else {
    recorded.digest = result.digest;
  }
  return recorded;
}

}  // namespace

void add_report(const results::Node& top, const ReproduceOptions& options,
                const IdFilter& is_wanted, Record& record) {
  const results::Report report = results::report_from(top);
  const std::string seed_text = report.context_text("seed");
  const std::uint64_t seed =
      seed_text.empty() ? options.seed.value_or(0)
                        : parse_count(seed_text, top.place() + ": context.seed", 0, UINT64_MAX);
  record.contexts.push_back(results::flatten_context(report.context));
  if (!report.complete)
    record.add_note("The report is unfinished, so it may lack some cases of its command.");
  results::PlantedReports planted;
  planted.add(record.path, results::planted_flags(report));
  if (!planted.empty()) record.add_note(planted.sentence() + " That is not repeated.");
  for (const CaseResult& result : report.cases) {
    if (!is_wanted(result.id)) continue;
    try {
      record.cases.push_back(read_recorded_case(result, seed, record));
    } catch (const std::invalid_argument& error) {
      refuse_recorded_case(record, result.id, error.what());
    }
  }
}

}  // namespace fusedstep::suite
