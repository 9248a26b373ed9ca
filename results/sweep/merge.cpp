#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/results/sweep/merge.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Returns ranks times threads, or 0 for the context of a sweep that has launched nothing yet.
double cores_in(const json::object& context) {
  const json::value ranks = member_at(context, "ranks");
  const json::value threads = member_at(context, "ranks/0/threads");
  if (!threads.is_number() || member_at(context, "sweep/launched") == false) return 0;
  return static_cast<double>(ranks.is_array() ? ranks.get_array().size() : 0) *
         threads.to_number<double>();
}

/// Returns the rate at the median time. With an even number of launches, that is not the median of
/// the rates.
double rate_at_median_time(std::vector<double> rates) {
  for (double& rate : rates) rate = 1 / rate;
  return 1 / median(std::move(rates));
}

struct Shard {
  std::int64_t number, of;
};

Shard shard_of(const NamedReport& named) {
  const json::value sweep = member_at(named.report.context, "sweep");
  if (sweep.is_null()) bad_input("{} is not the report of a sweep", named.name);
  const Node node(sweep, named.name + ": context.sweep");
  const Shard shard{node.at("share").count(), node.at("shares").count()};
  constexpr std::int64_t limit = 10'000;
  if (shard.number < 1 || shard.number > shard.of || shard.of > limit)
    node.fail(fmt::format("there is no share {}/{}", shard.number, shard.of));
  return shard;
}

void require_one_sweep(const NamedReport& first, const NamedReport& other) {
  const auto differs = [&](const char* pointer) {
    return member_at(first.report.context, pointer) != member_at(other.report.context, pointer);
  };
  std::string what = difference_between_sweeps(first.report.context, other.report.context);
  if (differs("sweep/shares")) what = "the number of shares";
  if (differs("sweep/plan_digest")) what = "the plan";
  if (!what.empty())
    bad_input("{} and {} are not of one sweep: they differ in {}", first.name, other.name, what);
}

}  // namespace

CaseResult merge_launches(const std::vector<CaseResult>& launches) {
  CaseResult merged = launches.front();
  for (const CaseResult& launch : launches) {
    if (launch.status != Status::ok) return launch;
    if (launch.digest == merged.digest || launch.params != merged.params) continue;
    return {merged.id, merged.params, Status::wrong,
            fmt::format("two launches gave the digests {} and {}", merged.digest, launch.digest)};
  }
  if (launches.size() == 1) return merged;
  const auto of_each = [&](const std::string& metric) {
    std::vector<double> values;
    for (const CaseResult& launch : launches) {
      if (const auto value = launch.metric(metric); value && std::isfinite(*value))
        values.push_back(*value);
    }
    return values;
  };
  for (auto& [name, metric] : merged.metrics)
    metric.value = (metric.unit.ends_with("/s") ? rate_at_median_time : median)(of_each(name));
  merged.samples = of_each("time");
  for (auto& [role, op] : merged.interleaved_ops) {
    op.samples = of_each(role + "_time");
    const auto ratio = merged.metrics.find(role == "limit" ? "limit_share" : "speedup");
    if (ratio != merged.metrics.end())
      ratio->second.value = median(op.samples) / median(merged.samples);
  }
  return merged;
}

void merge_launch_context(json::object& context, const json::object& launch) {
  json::object warnings;
  for (const json::value& each : {member_at(context, "warnings"), member_at(launch, "warnings")}) {
    if (each.is_object()) warnings.insert(each.get_object().begin(), each.get_object().end());
  }
  if (cores_in(launch) > cores_in(context)) {
    json::object adopted = launch;
    for (const char* own : {"command", "started", "sweep"}) adopted[own] = context[own];
    adopted["sweep"].as_object().erase("launched");
    context = std::move(adopted);
  }
  context["warnings"] = std::move(warnings);
}

void finalize_sweep(Report& report) {
  std::ranges::stable_sort(report.cases, {}, [](const CaseResult& result) {
    const json::value index = sweep_detail(result, "point");
    return index.is_int64() ? index.get_int64() : INT64_MAX;
  });
  add_scaling(report);
}

std::string difference_between_sweeps(const json::object& one, const json::object& other) {
  for (const std::string_view pointer :
       {"seed", "commit", "build", "sweep/launches", "sweep/flags", "sweep/profile_digest"}) {
    if (redacted(member_at(one, pointer)) != redacted(member_at(other, pointer)))
      return std::string(pointer.substr(pointer.find('/') + 1));
  }
  return "";
}

MergedShards merge_shards(const std::vector<NamedReport>& shards) {
  std::map<std::int64_t, const NamedReport*> by_number;
  for (const NamedReport& named : shards) {
    const Shard shard = shard_of(named);
    require_one_sweep(shards.front(), named);
    if (const auto [earlier, is_new] = by_number.emplace(shard.number, &named); !is_new) {
      bad_input("{} and {} are both share {}/{}; leave one out", earlier->second->name, named.name,
                shard.number, shard.of);
    }
  }
  MergedShards merged{.report = {.context = by_number.begin()->second->report.context},
                      .missing = {}};
  Report& report = merged.report;
  for (std::int64_t number = 1, all = shard_of(shards.front()).of; number <= all; ++number) {
    const auto found = by_number.find(number);
    if (found == by_number.end() || !found->second->report.complete)
      merged.missing.push_back(fmt::format("{}/{}", number, all));
    if (found == by_number.end()) continue;
    merge_launch_context(report.context, found->second->report.context);
    std::ranges::copy(found->second->report.cases, std::back_inserter(report.cases));
  }
  json::object& sweep = report.context["sweep"].as_object();
  sweep["merged_shares"] = shards.size();
  sweep["share"] = sweep["shares"] = 1;
  report.complete = merged.missing.empty();
  finalize_sweep(report);
  return merged;
}

std::string format_sweep(const Report& report) {
  Report shown;
  std::map<std::string, std::size_t> skipped;
  bool oversubscribed = false;
  for (const CaseResult& result : report.cases) {
    if (result.status == Status::skipped) {
      ++skipped[result.reason];
    } else {
      shown.cases.push_back(result);
    }
    oversubscribed = oversubscribed || sweep_detail(result, "oversubscribed") == true;
  }
  std::string out = shown.cases.empty() ? "" : format_report(shown);
  out += format_scalings(scalings_of(report.cases));
  for (const auto& [reason, count] : skipped)
    out += fmt::format("\nskipped {}: {}\n", pluralize(count, "point"), printable(reason));
  if (oversubscribed)
    out += "\nThreads shared CPUs in some points, so their times are not to be trusted.\n";
  if (const json::value warnings = member_at(report.context, "warnings"); warnings.is_object()) {
    for (const auto& warning : warnings.get_object()) {
      if (warning.key() != "shared_cpus" || !oversubscribed)
        out += fmt::format("\nwarning: {}\n", printable(plain_text(warning.value())));
    }
  }
  if (shown.cases.empty()) out += "\nNo point ran, so nothing was checked.\n";
  return out + planted_notice(report);
}

int sweep_exit_code(const Report& report) {
  const bool digests_held = std::ranges::none_of(report.cases, [](const CaseResult& result) {
    return sweep_detail(result, "digest_held") == false;
  });
  const int code = digests_held ? exit_code_of(report.cases) : 1;
  return code == 0 && !report.complete ? 4 : code;
}

}  // namespace fusedstep::results
