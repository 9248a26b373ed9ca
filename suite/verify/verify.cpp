#include <chrono>
#include <map>
#include <set>

#include <fmt/format.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/cases/runner.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/verify/verify.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::CaseResult;
using results::Status;

/// A case, and the digest that it must have for seed 0.
struct Published {
  Case definition;
  std::string digest;
};

/// Reads digests.json, a plan in which each entry also lists the `digests` of its cases in order.
std::vector<Published> published_cases(const Job& job) {
  const json::value document =
      results::parse_json(build::published_digests, "digests", results::Syntax::strict);
  std::vector<Published> all;
  for (json::value entry : document.at("cases").as_array()) {
    const json::array digests = entry.at("digests").as_array();
    entry.as_object().erase("digests");
    const std::vector<Case> cases =
        cases_of(facts_of(job), plan_of({{"cases", json::array{entry}}}, "digests"), "");
    for (std::size_t i = 0; i < cases.size(); ++i)
      all.push_back({cases[i], results::plain_text(digests.at(i))});
  }
  return all;
}

/// Collective. Checks one case. The result's one sample is the time that the check took.
CaseResult verify_case(const Job& job, const Published& published) {
  Case definition = published.definition;
  definition.skip_reason = first_unmet_requirement(job.ranks(), definition);
  const auto start = std::chrono::steady_clock::now();
  CaseResult result =
      run_case(job, definition, {.timing = {.samples = 0}, .tracing = {.monitor_every = 0}});
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  if (result.status != Status::ok) return result;
  if (job.options().seed == 0 && result.digest != published.digest) {
    return {result.id, result.params, Status::wrong,
            fmt::format("the digest is {}, but the published one is {}", result.digest,
                        published.digest)};
  }
  return {.id = result.id,
          .params = result.params,
          .digest = result.digest,
          .samples = {seconds.count()},
          .metrics = {{"time", {seconds.count(), "s", "lower"}}}};
}

/// Collective. Combines the results that the ranks have each found alone. The result has the worst
/// status, and its reason names the ranks that had it. Adds the ranks at fault to `faulty`.
CaseResult combine_over_ranks(const Job& job, CaseResult mine, std::set<std::string>& faulty) {
  const Ranks& ranks = job.ranks();
  const std::string me = fmt::format("rank {} on {}", ranks.rank(), job.placement().host);
  const std::string as_alone = fmt::format("rank 0 on {}: ", job.placement().host);
  if (mine.reason.starts_with(as_alone)) mine.reason.erase(0, as_alone.size());
  const std::vector<Status> statuses = detail::gather(*ranks.transport(), mine.status);
  for (const Status worst : {Status::wrong, Status::failed, Status::skipped}) {
    if (std::ranges::count(statuses, worst) == 0) continue;
    const std::vector<std::string> names = ranks.gather(me);
    const std::vector<std::string> reasons = ranks.gather(mine.reason);
    std::vector<std::string> named;
    for (int rank = 0; rank < ranks.size(); ++rank) {
      if (statuses[rank] == worst) named.push_back(names[rank]);
    }
    if (worst != Status::skipped) faulty.insert(named.begin(), named.end());
    return {mine.id, mine.params, worst,
            fmt::format("{}: {}", fmt::join(named, ", "),
                        reasons[std::ranges::find(statuses, worst) - statuses.begin()])};
  }
  return mine;
}

/// Collective. Returns the instruction set that this rank checks in each round. A rank that has
/// fewer sets than others repeats its best one.
std::vector<std::string> instruction_sets(const Job& job) {
  std::vector<std::string> names{job.options().tuning.simd};
  if (names[0] == "auto" && job.executor().on_host()) {
    const std::vector<std::string_view> all = available_simd();
    names.assign(all.begin(), all.end());
  }
  const std::string best = names.back();
  names.resize(static_cast<std::size_t>(job.ranks().max(static_cast<double>(names.size()))), best);
  return names;
}

class Verification {
 public:
  Verification(const Job& job, json::object context) : job_(job), report_{std::move(context)} {}

  void check_alone(const std::string& simd, std::size_t round) {
    const Ranks alone{Ranks::Alone{}};
    const Job own(job_, alone, simd);
    begin(fmt::format("alone, {}",
                      own.executor().on_host() ? own.executor().simd() : to_string(own.device())));
    for (const Published& published : published_ = published_cases(own)) {
      add(combine_over_ranks(job_, verify_case(own, published), faulty_),
          fmt::format("alone{}", round), own);
    }
  }

  void check_together() {
    begin(fmt::format("{} ranks together", job_.ranks().size()));
    job_.ranks().run_or_fail_all([&] { published_ = published_cases(job_); });
    for (const Published& published : published_) {
      if (!published.definition.transport.empty())
        add(verify_case(job_, published), "together", job_);
    }
  }

  bool found_faulty_rank() const { return !faulty_.empty(); }

  ExitCode conclude(const std::string& out) {
    report_.complete = true;
    job_.ranks().on_root([&] {
      if (!out.empty()) results::write_file(out, results::format_json(to_json(report_)));
      (out == results::standard_output ? results::print_to_stderr : results::print)(summary());
    });
    return outcome_of(report_.cases);
  }

 private:
  using Counts = std::map<Status, int>;

  void begin(const std::string& name) {
    job_.ranks().print_from_root("checking " + name);
    rounds_.emplace_back(name, Counts());
  }

  void add(CaseResult result, const std::string& round, const Job& by) {
    result.id = fmt::format("verify/{}/{}", round, result.id);
    result.params["simd"] = by.executor().simd();
    ++rounds_.back().second[result.status];
    report_.cases.push_back(std::move(result));
  }

  std::string summary() {
    constexpr std::size_t most_reasons = 4;
    std::vector<results::TextRow> rows{{"checked", "right", "wrong", "failed", "skipped"}};
    for (auto& [name, counts] : rounds_) {
      rows.push_back({name});
      for (const Status status : {Status::ok, Status::wrong, Status::failed, Status::skipped})
        rows.back().push_back(fmt::to_string(counts[status]));
    }
    std::vector<CaseResult> shown;
    std::set<std::string> reasons{""};
    for (const CaseResult& result : report_.cases) {
      if (shown.size() < most_reasons && reasons.insert(result.reason).second)
        shown.push_back(result);
    }
    std::string conclusion =
        job_.options().seed == 0
            ? "All that ran has the bits of the reference, and the published digests."
            : "All that ran has the bits of the reference. Digests are published for seed 0 only.";
    if (outcome_of(report_.cases) != ExitCode::ok) {
      conclusion = faulty_.empty() ? "Each rank is right alone, but they are not together."
                                   : fmt::format("Faulty: {}.", fmt::join(faulty_, ", "));
    }
    return fmt::format("{}{}{}\n{}\n", results::format_columns(rows, "<>"),
                       results::format_reasons(shown), results::planted_notice(report_),
                       results::printable(conclusion));
  }

  const Job& job_;
  results::Report report_;
  std::vector<std::pair<std::string, Counts>> rounds_;
  std::set<std::string> faulty_;
  /// The cases are kept from round to round, so that their data sets are read only once.
  std::vector<Published> published_;
};

}  // namespace

void verify_alone(const Job& job, const std::function<bool(const CaseResult&)>& take) {
  for (const Published& published : published_cases(job)) {
    if (!take(verify_case(job, published))) return;
  }
}

ExitCode verify(const Job& job, json::object context, const std::string& out) {
  Verification verification(job, std::move(context));
  const std::vector<std::string> sets = instruction_sets(job);
  for (std::size_t round = 0; round < sets.size(); ++round)
    verification.check_alone(sets[round], round);
  if (job.ranks().size() > 1 && !verification.found_faulty_rank()) verification.check_together();
  return verification.conclude(out);
}

}  // namespace fusedstep::suite
