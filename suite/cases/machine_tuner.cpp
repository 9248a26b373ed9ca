#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/cases/machine_tuner.hpp>
#include <fusedstep/suite/job/profile.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// Searches for the fastest values of a job's knobs. Every sample gets a new job and a new case, so
/// that it measures what a run with those values in its profile would.
class MachineTuner {
 public:
  MachineTuner(const Job& job, const TunedBenchmark& benchmark, const tune::SettingsOptions& search)
      : job_(job), benchmark_(benchmark), search_(search), base_(job.options()) {
    // A transport that the case names is not up to the search.
    if (const std::string& own = benchmark.untuned.transport; !own.empty() && own != "auto") {
      base_.transport = own;
      base_.fixed_knobs.insert("transport");
    }
  }

  std::string run(const RunOptions& options, results::CaseResult& result) const {
    const std::vector<tune::Knob> search_space = list_knobs();
    tune::Setting defaults;
    for (const tune::Knob& knob : search_space) defaults[knob.name] = knob.values[0];
    const results::CaseResult untuned = check(defaults, options);
    if (untuned.status != results::Status::ok) return untuned.reason;

    const tune::SettingsSearch found = search(search_space, options);
    const results::CaseResult best = found.best == defaults ? untuned : check(found.best, options);
    if (best.status != results::Status::ok || best.digest != untuned.digest) {
      return fmt::format(
          "with {}, {}", changes(defaults, found.best),
          best.reason.empty() ? "the digest is not that of the defaults" : best.reason);
    }
    result.digest = untuned.digest;
    result.details["settings_search"] = describe(found, defaults);
    add_metrics(found, defaults, options, result);
    if (!options.profile.empty()) {
      results::OutputFile profile(options.profile, options.keep_earlier_profile);
      store_in_profile(Job(job_, options_with(found.best)), profile, benchmark_.part, result.id,
                       found.speedup());
      if (!results::is_stream(options.profile))
        job_.ranks().print_from_root(
            fmt::format("wrote {}; load it with --profile", options.profile));
    }
    return "";
  }

 private:
  /// Returns the knobs of this part, each with its present value and then those worth trying.
  std::vector<tune::Knob> list_knobs() const {
    std::vector<tune::Knob> list;
    for (const Knob& knob : knobs()) {
      if (knob.part != benchmark_.part) continue;
      const json::value present = knob.get(base_);
      list.push_back({knob.name, {results::plain_text(present)}});
      if (base_.fixed_knobs.contains(knob.name)) continue;
      for (const json::value& other : knob.candidates(job_)) {
        if (other != present) list.back().values.push_back(results::plain_text(other));
      }
    }
    return list;
  }

  JobOptions options_with(const tune::Setting& setting) const {
    JobOptions options = base_;
    for (const Knob& knob : knobs()) {
      if (setting.contains(knob.name))
        knob.set(options, results::Node(json::value(setting.at(knob.name)), knob.name));
    }
    return options;
  }

  Case case_for(const Job& tuned) const {
    Case work;
    tuned.ranks().run_or_fail_all([&] { work = benchmark_.define(facts_of(tuned)); });
    return work;
  }

  results::CaseResult check(const tune::Setting& setting, const RunOptions& options) const {
    const Job tuned(job_, options_with(setting));
    results::CaseResult checked =
        run_case(tuned, case_for(tuned), {.timing = {.samples = 0}, .checks = options.checks});
    if (checked.status == results::Status::failed)
      throw SharedFailure(ExitCode::failure, checked.reason);
    return checked;
  }

  double sample(const tune::Setting& setting, const RunOptions& options) const {
    const Job tuned(job_, options_with(setting));
    const std::unique_ptr<Workload> work = case_for(tuned).allocate(tuned);
    work->prepare();
    return median_time(tuned, {"trial", [&] { work->run(); }}, options.timing.for_workload(*work));
  }

  tune::SettingsSearch search(const std::vector<tune::Knob>& search_space,
                              const RunOptions& options) const {
    std::size_t done = 0;
    std::size_t search_samples = 0;
    for (const tune::Knob& knob : search_space)
      search_samples += knob.values.size() > 1 ? knob.values.size() * search_.rounds : 0;
    const auto sample_with_progress = [&](const tune::Setting& setting) {
      if (job_.ranks().is_root() && done % 10 == 0) {
        show_progress(done, search_samples + std::size_t{2} * search_.pairs,
                      done < search_samples ? "searching" : "confirming the winner");
      }
      ++done;
      return job_.ranks().run_or_abort([&] { return sample(setting, options); });
    };
    tune::SettingsSearch found =
        tune::find_settings(search_space, sample_with_progress, search_, job_.ranks().transport());
    if (job_.ranks().is_root()) show_progress(1, 1, "");
    return found;
  }

  /// Returns how a setting differs from the defaults, such as "prefetch=768 team_size=2".
  static std::string changes(const tune::Setting& defaults, const tune::Setting& setting) {
    std::vector<std::string> words;
    for (const auto& [name, value] : setting) {
      if (defaults.at(name) != value) words.push_back(fmt::format("{}={}", name, value));
    }
    return fmt::to_string(fmt::join(words, " "));
  }

  static json::object describe(const tune::SettingsSearch& found, const tune::Setting& defaults) {
    const auto list = [](const std::vector<double>& times) {
      return json::array(times.begin(), times.end());
    };
    json::array trials;
    for (const tune::SettingTrial& trial : found.trials) {
      trials.push_back({{"knob", trial.knob},
                        {"value", trial.setting.at(trial.knob)},
                        {"changes", changes(defaults, trial.setting)},
                        {"time", results::median(trial.seconds)},
                        {"samples", list(trial.seconds)}});
    }
    json::object all{{"trials", std::move(trials)}, {"confirmed", false}};
    if (!found.confirmation) return all;
    const tune::Confirmation& confirmation = *found.confirmation;
    all["winner"] = changes(defaults, confirmation.winner);
    all["confirmed"] = confirmation.holds;
    all["pairs"] = confirmation.default_seconds.size();
    all["default_samples"] = list(confirmation.default_seconds);
    all["winner_samples"] = list(confirmation.winner_seconds);
    if (confirmation.holds)
      all.insert(
          {{"speedup", confirmation.speedup}, {"least_speedup", confirmation.least_speedup}});
    return all;
  }

  /// Reports the time of the setting that is kept. Its samples had no part in choosing it.
  void add_metrics(const tune::SettingsSearch& found, const tune::Setting& defaults,
                   const RunOptions& options, results::CaseResult& result) const {
    if (const auto& confirmation = found.confirmation) {
      result.samples =
          confirmation->holds ? confirmation->winner_seconds : confirmation->default_seconds;
    } else {
      result.samples = {sample(defaults, options)};
    }
    result.metrics["time"] = {results::median(result.samples), "s", "lower"};
    result.metrics["speedup"] = {found.speedup(), "1", "higher"};
  }

  const Job& job_;
  const TunedBenchmark& benchmark_;
  tune::SettingsOptions search_;
  JobOptions base_;  ///< The options that each trial starts from.
};

}  // namespace

std::string tune_machine(const Job& job, const TunedBenchmark& benchmark,
                         const tune::SettingsOptions& search, const RunOptions& run,
                         results::CaseResult& result) {
  return MachineTuner(job, benchmark, search).run(run, result);
}

}  // namespace fusedstep::suite
