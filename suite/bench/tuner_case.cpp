#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/bench/progress.hpp>
#include <fusedstep/suite/bench/runner.hpp>
#include <fusedstep/suite/bench/tuner_case.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/tune/settings_search.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// Every sample is a job and a case of its own, built as a run with that profile would build it.
class MachineTuner {
 public:
  MachineTuner(const Job& job, std::string part, void (*define_work)(const Job&, Case&),
               json::object params, tune::SettingsOptions search)
      : job_(job),
        part_(std::move(part)),
        define_work_(define_work),
        params_(std::move(params)),
        search_(search) {}

  std::string run(const RunOptions& options, results::CaseResult& result) const {
    const std::vector<tune::Knob> turned = list_knobs();
    tune::Setting defaults;
    for (const tune::Knob& knob : turned) defaults[knob.name] = knob.values[0];
    const results::CaseResult usual = check(defaults, options);
    if (usual.status != results::Status::ok) return usual.reason;

    const tune::SettingsSearch found = search(turned, options);
    const results::CaseResult best = found.best == defaults ? usual : check(found.best, options);
    if (best.status != results::Status::ok || best.digest != usual.digest) {
      return fmt::format(
          "with {}, {}", changes(defaults, found.best),
          best.reason.empty() ? "the digest is not that of the defaults" : best.reason);
    }
    result.digest = usual.digest;
    result.details["settings_search"] = describe(found, defaults);
    add_figures(found, defaults, options, result);
    if (!options.profile.empty()) {
      store_in_profile(Job(job_, options_with(found.best)), options.profile, part_, result.id,
                       found.speedup());
      if (!results::is_stream(options.profile))
        job_.ranks().tell(fmt::format("wrote {}; load it with --profile", options.profile));
    }
    return "";
  }

 private:
  std::vector<tune::Knob> list_knobs() const {
    std::vector<tune::Knob> list;
    for (const Knob& knob : knobs()) {
      if (knob.part != part_) continue;
      const json::value* own = params_.if_contains(knob.name);
      const bool case_has_it = own != nullptr && *own != "auto";
      const json::value present = case_has_it ? *own : knob.get(job_.options());
      list.push_back({knob.name, {results::plain_text(present)}});
      if (case_has_it || job_.options().pinned.contains(knob.name)) continue;
      for (const json::value& other : knob.others(job_)) {
        if (other != present) list.back().values.push_back(results::plain_text(other));
      }
    }
    return list;
  }

  JobOptions options_with(const tune::Setting& setting) const {
    JobOptions options = job_.options();
    for (const Knob& knob : knobs()) {
      if (setting.contains(knob.name))
        knob.set(options, results::Node(json::value(setting.at(knob.name)), knob.name));
    }
    return options;
  }

  Case work_in(const Job& tuned) const {
    Case work{.params = params_};
    tuned.ranks().run_or_fail_all([&] { define_work_(tuned, work); });
    return work;
  }

  results::CaseResult check(const tune::Setting& setting, const RunOptions& options) const {
    const Job tuned(job_, options_with(setting));
    results::CaseResult checked =
        run_case(tuned, work_in(tuned), {.timing = {.samples = 0}, .checks = options.checks});
    if (checked.status == results::Status::failed)
      throw SharedFailure(ExitCode::failure, checked.reason);
    return checked;
  }

  double sample(const tune::Setting& setting, const RunOptions& options) const {
    const Job tuned(job_, options_with(setting));
    const std::unique_ptr<Workload> work = work_in(tuned).allocate();
    work->prepare();
    return results::median(
        time_in_turns(tuned, {{"trial", [&] { work->run(); }}}, options.timing)[0]);
  }

  tune::SettingsSearch search(const std::vector<tune::Knob>& turned,
                              const RunOptions& options) const {
    std::size_t done = 0;
    std::size_t searching = 0;
    for (const tune::Knob& knob : turned)
      searching += knob.values.size() > 1 ? knob.values.size() * search_.rounds : 0;
    const auto shown_sample = [&](const tune::Setting& setting) {
      if (job_.ranks().is_root() && done % 10 == 0) {
        show_progress(done, searching + std::size_t{2} * search_.pairs,
                      done < searching ? "searching" : "confirming the winner");
      }
      ++done;
      return job_.ranks().or_abandon([&] { return sample(setting, options); });
    };
    tune::SettingsSearch found =
        tune::find_settings(turned, shown_sample, search_, job_.ranks().transport());
    if (job_.ranks().is_root()) show_progress(1, 1, "");
    return found;
  }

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
    const tune::Confirmation& proof = *found.confirmation;
    all["winner"] = changes(defaults, proof.winner);
    all["confirmed"] = proof.holds;
    all["pairs"] = proof.default_seconds.size();
    all["default_samples"] = list(proof.default_seconds);
    all["winner_samples"] = list(proof.winner_seconds);
    if (proof.holds)
      all.insert({{"speedup", proof.speedup}, {"least_speedup", proof.least_speedup}});
    return all;
  }

  /// Of what stays, from samples that had no part in choosing it.
  void add_figures(const tune::SettingsSearch& found, const tune::Setting& defaults,
                   const RunOptions& options, results::CaseResult& result) const {
    if (const auto& proof = found.confirmation) {
      result.samples = proof->holds ? proof->winner_seconds : proof->default_seconds;
    } else {
      result.samples = {sample(defaults, options)};
    }
    result.metrics["time"] = {results::median(result.samples), "s", "lower"};
    result.metrics["speedup"] = {found.speedup(), "1", "higher"};
  }

  const Job& job_;
  std::string part_;
  void (*define_work_)(const Job&, Case&);
  json::object params_;
  tune::SettingsOptions search_;
};

}  // namespace

std::vector<Parameter> tuner_parameters() {
  const tune::SettingsOptions usual;
  return {
      {"rounds", Parameter::Type::count, "Trials of each value in the search", usual.rounds},
      {"pairs", Parameter::Type::count,
       "Fresh trials of the defaults and of the winner that confirm it, at least 10", usual.pairs}};
}

void define_tuner(const Job& job, const std::string& part, void (*define_work)(const Job&, Case&),
                  Case& definition) {
  const auto count = [&](const char* key, int least) {
    return static_cast<int>(
        parse_count(results::plain_text(definition.params.at(key)), key, least, 1000));
  };
  const MachineTuner tuner(job, part, define_work, definition.params,
                           {count("rounds", 1), count("pairs", 10)});
  if (const json::value* codec = definition.params.if_contains("codec");
      codec != nullptr && *codec == "native")
    results::bad_input("the codec native is the library's own, and has none of our knobs");
  if (job.fleet().kind == "mixed")
    results::bad_input("a profile is for one kind of device, but these ranks have several");
  define_work(job, definition);
  definition.allocate = {};
  definition.perform = [tuner](const RunOptions& options, results::CaseResult& result) {
    return tuner.run(options, result);
  };
}

}  // namespace fusedstep::suite
