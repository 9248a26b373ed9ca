#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include <fmt/core.h>

#include <fusedstep/results/history/history.hpp>
#include <fusedstep/results/store/matching.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

using Occurrences = std::vector<Occurrence>;

/// Splits one case's launches, which are sorted by run, into a span for each run.
std::vector<std::span<const Occurrence>> by_run(const Occurrences& all) {
  std::vector<std::span<const Occurrence>> runs;
  for (auto begin = all.begin(); begin != all.end();) {
    const auto end = std::ranges::upper_bound(begin, all.end(), begin->run, {}, &Occurrence::run);
    runs.emplace_back(begin, end);
    begin = end;
  }
  return runs;
}

/// Joins a case that ran regularly and then stopped with a later case of the same id, as after a
/// change of the thread count. The two are then one series with a change.
void join_successors(std::vector<Occurrences>& cases) {
  std::map<std::string_view, Occurrences*> last_of_id;
  for (Occurrences& all : cases) {
    Occurrences*& last = last_of_id[all[0].summary->key.id];
    if (last != nullptr && last->back().run < all[0].run &&
        by_run(*last).size() >= min_segment_length) {
      last->insert(last->end(), all.begin(), all.end());
      all.clear();
    } else {
      last = &all;
    }
  }
  std::erase_if(cases, [](const Occurrences& all) { return all.empty(); });
}

/// Returns the median of each run, over the launches that are comparable with the newest one
/// that was measured.
std::vector<RunValue> points_on(const Occurrences& all, RelativeTo relative_to) {
  const CaseSummary* newest = all.back().summary;
  for (const Occurrence& one : all) newest = one.summary->metric.empty() ? newest : one.summary;
  std::vector<RunValue> points;
  for (const auto& run : by_run(all)) {
    std::vector<double> values;
    for (const Occurrence& occurrence : run) {
      const double value = occurrence.summary->measured(relative_to).value;
      if (!std::isnan(value) && occurrence.summary->is_comparable(*newest, relative_to))
        values.push_back(value);
    }
    if (!values.empty()) points.push_back({run[0], median(values)});
  }
  return points;
}

std::vector<double> logs_of(const std::vector<RunValue>& points) {
  std::vector<double> logs(points.size());
  std::ranges::transform(points, logs.begin(),
                         [](const RunValue& point) { return std::log(point.value); });
  return logs;
}

/// Returns a wrong or failed launch of the run if there is one, and otherwise the one with the
/// median value.
Occurrence representative_of(std::span<const Occurrence> run) {
  const auto status = [](const Occurrence& occurrence) { return occurrence.summary->status; };
  for (const Status bad : {Status::wrong, Status::failed}) {
    if (const auto found = std::ranges::find(run, bad, status); found != run.end()) return *found;
  }
  Occurrences timed;
  std::ranges::copy_if(run, std::back_inserter(timed), [](const Occurrence& occurrence) {
    return !occurrence.summary->metric.empty();
  });
  std::ranges::sort(timed, {}, [](const Occurrence& one) {
    return one.summary->measured(RelativeTo::none).value;
  });
  return timed.empty() ? run.back() : timed[timed.size() / 2];
}

/// Builds a case's series. A requested ratio is used if more than half of the runs have it, and of
/// two ratios the less noisy one.
Series series_of(const std::string& name, const Occurrences& all, RelativeTo requested) {
  Series series{.name = name,
                .newest = representative_of(by_run(all).back()),
                .points = points_on(all, RelativeTo::none)};
  for (const RelativeTo relative_to : {RelativeTo::limit, RelativeTo::baseline}) {
    if (requested != relative_to && requested != RelativeTo::automatic) continue;
    std::vector<RunValue> points = points_on(all, relative_to);
    if (2 * points.size() <= series.points.size()) continue;
    if (series.relative_to != RelativeTo::none &&
        estimate_noise(logs_of(points)) >= estimate_noise(logs_of(series.points)))
      continue;
    series.relative_to = relative_to;
    series.points = std::move(points);
  }
  return series;
}

std::string describe_level_change(const Series& series, double before, double after) {
  const CaseSummary& newest = *series.points.back().first.summary;
  const char* const verdict = (after > before) == newest.lower_is_better ? "slower" : "faster";
  if (series.relative_to != RelativeTo::none) {
    return fmt::format("{}: speed from {} to {} (time {})", verdict,
                       format_speed_ratio(before, series.relative_to),
                       format_speed_ratio(after, series.relative_to),
                       format_change(after / before));
  }
  return fmt::format("{}: {} from {} to {} ({})", verdict, newest.metric,
                     format_value(before, newest.unit), format_value(after, newest.unit),
                     format_change(after / before));
}

/// Finds the changes in one group of launches.
class GroupAnalysis {
 public:
  GroupAnalysis(const std::string& name, const std::vector<const Launch*>& launches)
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
      group_.planted.add(launch->name, launch->planted);
      const std::vector<CaseKey> keys = matcher.keys_of(*launch);
      for (std::size_t i = 0; i < keys.size(); ++i) {
        const auto [place, is_new] = places.try_emplace(keys[i], cases_.size());
        Occurrences& all = is_new ? cases_.emplace_back() : cases_[place->second];
        all.push_back({launch, &launch->cases[i], run});
      }
    }
    for (Occurrences& all : cases_) std::ranges::stable_sort(all, {}, &Occurrence::run);
    join_successors(cases_);
    group_.unfinished = unfinished[group_.runs.size() - 1];
  }

  HistoryGroup analyze(const HistoryOptions& options) && {
    std::vector<CaseKey> keys(cases_.size());
    std::ranges::transform(cases_, keys.begin(),
                           [](const Occurrences& all) { return all.back().summary->key; });
    const std::vector<std::string> names = names_of(keys);
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      group_.series.push_back(series_of(names[i], cases_[i], options.relative_to));
      find_level_changes(std::log1p(options.threshold), 0.05 / static_cast<double>(cases_.size()));
      find_digest_changes(cases_[i]);
      find_failures(cases_[i]);
      find_absence(cases_[i]);
    }
    for (auto& [place, event] : events_) {
      event.context_changes = differences({&event.previous->fields}, {&event.launch->fields});
      group_.events.push_back(std::move(event));
    }
    return std::move(group_);
  }

 private:
  /// Records a change of the series that was added last.
  Change& add(const Occurrence& at, const Occurrence& previous, Change::Kind kind,
              const std::string& description, const json::value& before = {},
              const json::value& after = {}) {
    Event& event =
        events_
            .try_emplace({at.launch, previous.launch},
                         Event{.launch = at.launch, .previous = previous.launch, .run = at.run})
            .first->second;
    return event.changes.emplace_back(Change{.kind = kind,
                                             .series = group_.series.size() - 1,
                                             .description = description,
                                             .before = before,
                                             .after = after});
  }

  void find_level_changes(double threshold, double alpha) {
    Series& series = group_.series.back();
    const std::vector<double> logs = logs_of(series.points);
    const Segmentation segmentation = find_change_points(logs, threshold, alpha);
    series.segments = segmentation.segments;
    const auto add_at = [&](std::size_t at, Change::Kind kind, double from, double to,
                            const char* more) {
      const double before = std::exp(from);
      const double after = std::exp(to);
      add(series.points[at].first, series.points[at - 1].first, kind,
          describe_level_change(series, before, after) + more, before, after);
    };
    for (std::size_t i = 1; i < segmentation.segments.size(); ++i) {
      const Segment& next = segmentation.segments[i];
      add_at(next.begin, Change::Kind::level, segmentation.segments[i - 1].level, next.level, "");
    }
    if (segmentation.trailing_outliers == 0) return;
    add_at(logs.size() - segmentation.trailing_outliers, Change::Kind::unconfirmed,
           segmentation.segments.back().level, logs.back(), ", if later runs confirm it");
  }

  void find_digest_changes(const Occurrences& all) {
    InputClassifier classifier;
    std::map<std::size_t, Occurrences> by_inputs;
    for (const Occurrence& occurrence : all) {
      if (!occurrence.summary->digest.empty())
        by_inputs[classifier.class_of(*occurrence.summary)].push_back(occurrence);
    }
    for (const auto& [inputs, checked] : by_inputs) {
      for (std::size_t i = 1; i < checked.size(); ++i) {
        const std::string& before = checked[i - 1].summary->digest;
        const std::string& now = checked[i].summary->digest;
        if (now == before) continue;
        if (i + 1 < checked.size() && checked[i + 1].summary->digest == before) {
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

  void find_failures(const Occurrences& all) {
    for (std::size_t begin = 0, end = 0; begin < all.size(); begin = end) {
      const CaseSummary& summary = *all[begin].summary;
      while (end < all.size() && all[end].summary->status == summary.status) ++end;
      if (summary.status != Status::wrong && summary.status != Status::failed) continue;
      const bool recovered = all.back().summary->status == Status::ok;
      Change& change = add(
          all[begin], all[begin > 0 ? begin - 1 : 0],
          summary.status == Status::wrong ? Change::Kind::wrong : Change::Kind::failed,
          fmt::format("{} in {}{}: {}", to_string(summary.status), pluralize(end - begin, "launch"),
                      recovered ? ", but not in the newest" : "", summary.reason));
      change.recovered = recovered;
    }
  }

  /// Reports a case as missing once it has been absent for more runs than ever before, so that a
  /// weekly case is not reported every night.
  void find_absence(Occurrences all) {
    std::erase_if(all,
                  [](const Occurrence& one) { return one.summary->status == Status::skipped; });
    if (by_run(all).size() < min_segment_length) return;
    const std::size_t from = all.back().run + 1;
    const std::size_t away = group_.runs.size() - from;
    const auto as_long = [&](const Occurrence& one, const Occurrence& next) {
      return next.run - one.run > away;
    };
    if (away < min_segment_length || std::ranges::adjacent_find(all, as_long) != all.end()) return;
    add({.launch = group_.runs[from], .summary = nullptr, .run = from}, all.back(),
        Change::Kind::missing, fmt::format("missing from the last {} runs", away));
  }

  HistoryGroup group_;
  std::vector<Occurrences> cases_;
  /// The events by their launch and the previous one. All launches are in one sorted array, so
  /// these keys are in the order of time.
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
  // A crash record names no hardware, so it is assigned to a group by its run id.
  std::map<std::string, std::vector<std::string>> crashes;
  for (const Launch& launch : launches) {
    if (launch.is_crash_record()) {
      crashes[launch.run_id].push_back(launch.name);
      continue;
    }
    const std::string hosts = options.by_host ? field_or_empty(launch.fields, "hosts") : "";
    members[(hosts.empty() ? "" : hosts + ": ") + hardware_of(launch.fields)].push_back(&launch);
  }
  std::vector<HistoryGroup> groups;
  groups.reserve(members.size());
  for (const auto& [name, its] : members) {
    HistoryGroup& group = groups.emplace_back(GroupAnalysis(name, its).analyze(options));
    std::ranges::copy(crashes[group.runs.back()->run_id], std::back_inserter(group.unfinished));
  }
  return groups;
}

}  // namespace fusedstep::results
