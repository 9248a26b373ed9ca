#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <fmt/core.h>

#include <fusedstep/results/history/history.hpp>
#include <fusedstep/results/store/matching.hpp>
#include <fusedstep/results/words.hpp>

namespace fusedstep::results {
namespace {

using Sightings = std::vector<Sighting>;

/// One case's launches in each run. They are in the order of the runs.
std::vector<std::span<const Sighting>> by_run(const Sightings& all) {
  std::vector<std::span<const Sighting>> runs;
  for (auto begin = all.begin(); begin != all.end();) {
    const auto end = std::ranges::upper_bound(begin, all.end(), begin->run, {}, &Sighting::run);
    runs.emplace_back(begin, end);
    begin = end;
  }
  return runs;
}

/// Where a regular case ends and one of the same id begins, such as on other threads, the two are
/// one case that has changed.
void join_successors(std::vector<Sightings>& cases) {
  std::map<std::string_view, Sightings*> last_of_id;
  for (Sightings& all : cases) {
    Sightings*& last = last_of_id[all[0].reading->key.id];
    if (last != nullptr && last->back().run < all[0].run && by_run(*last).size() >= least_stay) {
      last->insert(last->end(), all.begin(), all.end());
      all.clear();
    } else {
      last = &all;
    }
  }
  std::erase_if(cases, [](const Sightings& all) { return all.empty(); });
}

std::vector<Point> points_on(const Sightings& all, Scale scale) {
  std::vector<Point> points;
  for (const auto& run : by_run(all)) {
    std::vector<double> values;
    for (const Sighting& sighting : run) {
      if (const double value = sighting.reading->on(scale).value; !std::isnan(value))
        values.push_back(value);
    }
    if (!values.empty()) points.push_back({run[0], median(values)});
  }
  return points;
}

std::vector<double> logs_of(const std::vector<Point>& points) {
  std::vector<double> logs(points.size());
  std::ranges::transform(points, logs.begin(),
                         [](const Point& point) { return std::log(point.value); });
  return logs;
}

Sighting typical_in(std::span<const Sighting> run) {
  const auto status = [](const Sighting& sighting) { return sighting.reading->status; };
  for (const Status bad : {Status::wrong, Status::failed}) {
    if (const auto found = std::ranges::find(run, bad, status); found != run.end()) return *found;
  }
  Sightings timed;
  std::ranges::copy_if(run, std::back_inserter(timed),
                       [](const Sighting& sighting) { return !sighting.reading->metric.empty(); });
  std::ranges::sort(timed, {},
                    [](const Sighting& one) { return one.reading->on(Scale::none).value; });
  return timed.empty() ? run.back() : timed[timed.size() / 2];
}

Series series_of(const std::string& name, const Sightings& all, Scale wish) {
  Series series{name, typical_in(by_run(all).back()), Scale::none, points_on(all, Scale::none)};
  for (const Scale scale : {Scale::limit, Scale::baseline}) {
    if (wish != scale && wish != Scale::steadier) continue;
    std::vector<Point> points = points_on(all, scale);
    if (2 * points.size() <= series.points.size()) continue;
    if (series.scale != Scale::none &&
        noise_of(logs_of(points)) >= noise_of(logs_of(series.points)))
      continue;
    series.scale = scale;
    series.points = std::move(points);
  }
  return series;
}

std::string level_words(const Series& series, double before, double after) {
  const Reading& like = *series.points.back().first.reading;
  const std::string what = series.scale == Scale::none
                               ? like.metric
                               : fmt::format("time over {}", to_string(series.scale));
  const std::string unit = series.scale == Scale::none ? like.unit : "1";
  const bool is_worse = (after > before) == like.lower_is_better;
  return fmt::format("{}: {} from {} to {} ({})", is_worse ? "slower" : "faster", what,
                     format_value(before, unit), format_value(after, unit),
                     format_change(after / before));
}

class GroupReader {
 public:
  GroupReader(const std::string& name, const std::vector<const Launch*>& launches)
      : group_{name, launches.size()} {
    std::map<std::string, std::size_t> runs;
    std::map<CaseKey, std::size_t> places;
    std::map<std::size_t, std::vector<std::string>> unfinished;
    CaseMatcher matcher;
    for (const Launch* launch : launches) {
      std::size_t run = group_.runs.size();
      if (!launch->run_id.empty()) run = runs.try_emplace(launch->run_id, run).first->second;
      if (run == group_.runs.size()) group_.runs.push_back(launch);
      if (!launch->complete) unfinished[run].push_back(launch->name);
      const std::vector<CaseKey> keys = matcher.keys_of(*launch);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const auto [place, is_new] = places.try_emplace(keys[i], cases_.size());
        Sightings& all = is_new ? cases_.emplace_back() : cases_[place->second];
        all.push_back({launch, &launch->readings[i], run});
      }
    }
    for (Sightings& all : cases_) std::ranges::stable_sort(all, {}, &Sighting::run);
    join_successors(cases_);
    group_.unfinished = unfinished[group_.runs.size() - 1];
  }

  HistoryGroup read(const HistoryOptions& options) && {
    std::vector<CaseKey> keys(cases_.size());
    std::ranges::transform(cases_, keys.begin(),
                           [](const Sightings& all) { return all.back().reading->key; });
    const std::vector<std::string> names = names_of(keys);
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      group_.series.push_back(series_of(names[i], cases_[i], options.scale));
      find_level_changes(std::log1p(options.threshold), 0.05 / static_cast<double>(cases_.size()));
      find_digest_changes(cases_[i]);
      find_failures(cases_[i]);
      find_absence(cases_[i]);
    }
    for (auto& [place, event] : events_) {
      event.beside = differences({&event.previous->facts}, {&event.launch->facts});
      group_.events.push_back(std::move(event));
    }
    return std::move(group_);
  }

 private:
  /// Of the series that was added last.
  Change& add(const Sighting& at, const Sighting& previous, Change::Kind kind,
              const std::string& words, const json::value& before = {},
              const json::value& after = {}) {
    Event& event =
        events_.try_emplace({at.launch, previous.launch}, Event{at.launch, previous.launch, at.run})
            .first->second;
    return event.changes.emplace_back(Change{kind, group_.series.size() - 1, words, before, after});
  }

  void find_level_changes(double threshold, double chance) {
    Series& series = group_.series.back();
    const std::vector<double> logs = logs_of(series.points);
    const Levels levels = find_levels(logs, threshold, chance);
    series.plateaus = levels.plateaus;
    const auto add_at = [&](std::size_t at, Change::Kind kind, double from, double to,
                            const char* more) {
      const double before = std::exp(from);
      const double after = std::exp(to);
      add(series.points[at].first, series.points[at - 1].first, kind,
          level_words(series, before, after) + more, before, after);
    };
    for (std::size_t i = 1; i < levels.plateaus.size(); ++i) {
      const Plateau& next = levels.plateaus[i];
      add_at(next.begin, Change::Kind::level, levels.plateaus[i - 1].level, next.level, "");
    }
    if (levels.odd_at_end == 0) return;
    add_at(logs.size() - levels.odd_at_end, Change::Kind::unconfirmed, levels.plateaus.back().level,
           logs.back(), ", if later runs confirm it");
  }

  void find_digest_changes(const Sightings& all) {
    InputNumbers numbers;
    std::map<std::size_t, Sightings> by_inputs;
    for (const Sighting& sighting : all) {
      if (!sighting.reading->digest.empty())
        by_inputs[numbers.number_of(*sighting.reading)].push_back(sighting);
    }
    for (const auto& [inputs, checked] : by_inputs) {
      for (std::size_t i = 1; i < checked.size(); ++i) {
        const std::string& before = checked[i - 1].reading->digest;
        const std::string& now = checked[i].reading->digest;
        if (now == before) continue;
        if (i + 1 < checked.size() && checked[i + 1].reading->digest == before) {
          add(checked[i], checked[i - 1], Change::Kind::odd_digest,
              fmt::format("odd bits in this launch only: {} for {}", now, before),
              json::string(before), json::string(now));
          ++i;
        } else {
          add(checked[i], checked[i - 1], Change::Kind::digest,
              fmt::format("changed bits: digest {} -> {}", before, now), json::string(before),
              json::string(now));
        }
      }
    }
  }

  void find_failures(const Sightings& all) {
    for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end) {
      const Reading& reading = *all[begin].reading;
      while (end < all.size() && all[end].reading->status == reading.status) ++end;
      if (reading.status != Status::wrong && reading.status != Status::failed) continue;
      const bool is_over = all.back().reading->status == Status::ok;
      Change& change = add(
          all[begin], all[begin > 0 ? begin - 1 : 0],
          reading.status == Status::wrong ? Change::Kind::wrong : Change::Kind::failed,
          fmt::format("{} in {}{}: {}", to_string(reading.status), counted(end - begin, "launch"),
                      is_over ? ", but not in the newest" : "", reading.reason));
      change.is_over = is_over;
    }
  }

  /// A case that runs only now and then is missed once it is away for longer than ever before.
  void find_absence(Sightings all) {
    std::erase_if(all, [](const Sighting& one) { return one.reading->status == Status::skipped; });
    if (by_run(all).size() < least_stay) return;
    const std::size_t from = all.back().run + 1;
    const std::size_t away = group_.runs.size() - from;
    const auto as_long = [&](const Sighting& one, const Sighting& next) {
      return next.run - one.run > away;
    };
    if (away < least_stay || std::ranges::adjacent_find(all, as_long) != all.end()) return;
    add({group_.runs[from], nullptr, from}, all.back(), Change::Kind::missing,
        fmt::format("missing from the last {} runs", away));
  }

  HistoryGroup group_;
  std::vector<Sightings> cases_;
  /// Launches lie in one array, so their addresses are in the order of time.
  std::map<std::pair<const Launch*, const Launch*>, Event> events_;
};

}  // namespace

std::string_view to_string(Change::Kind kind) {
  constexpr std::array<std::string_view, 7> names{"level", "unconfirmed", "digest", "odd digest",
                                                  "wrong", "failed",      "missing"};
  return names.at(static_cast<std::size_t>(kind));
}

std::vector<HistoryGroup> find_history(const std::vector<Launch>& launches,
                                       const HistoryOptions& options) {
  std::map<std::string, std::vector<const Launch*>> members;
  std::map<std::string, std::vector<std::string>> crashes;  // By run. They name no hardware.
  for (const Launch& launch : launches) {
    if (launch.is_crash_record()) {
      crashes[launch.run_id].push_back(launch.name);
      continue;
    }
    const std::string hosts = options.by_host ? fact(launch.facts, "hosts") : "";
    members[(hosts.empty() ? "" : hosts + ": ") + hardware_of(launch.facts)].push_back(&launch);
  }
  std::vector<HistoryGroup> groups;
  groups.reserve(members.size());
  for (const auto& [name, its] : members) {
    HistoryGroup& group = groups.emplace_back(GroupReader(name, its).read(options));
    std::ranges::copy(crashes[group.runs.back()->run_id], std::back_inserter(group.unfinished));
  }
  return groups;
}

}  // namespace fusedstep::results
