#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

using Cases = std::vector<const CaseResult*>;

double time_of(const CaseResult& result) {
  return summarize_case(result, "", "time").measured(RelativeTo::none).value;
}

double limit_share(const CaseResult& result) {
  return result.metric("limit_share")
      .value_or(1 / summarize_case(result, "", "time").measured(RelativeTo::limit).value);
}

/// Returns the median times of a case's baseline and peers, by name.
std::map<std::string, double> competitor_times(const CaseResult& result) {
  std::map<std::string, double> times;
  for (const OpSamples& peer : result.peers) times[peer.name] = median(peer.samples);
  if (const auto baseline = result.interleaved_ops.find("baseline");
      baseline != result.interleaved_ops.end())
    times[baseline->second.name] = median(baseline->second.samples);
  std::erase_if(times, [](const auto& competitor) {
    return std::isnan(competitor.second) || competitor.second <= 0;
  });
  return times;
}

/// Formats the range of the values, such as "1.20x to 1.50x", or one value if both ends print the
/// same.
std::string span_of(const std::vector<double>& values, int digits, std::string_view unit) {
  const auto [least, most] = std::ranges::minmax(values);
  const std::string low = fmt::format("{:.{}f}{}", least, digits, unit);
  const std::string high = fmt::format("{:.{}f}{}", most, digits, unit);
  return low == high ? low : fmt::format("{} to {}", low, high);
}

std::string kernel_finding(const Cases& cases) {
  std::vector<double> shares;
  std::map<std::string, std::vector<double>> speedups;
  for (const CaseResult* result : cases) {
    shares.push_back(100 * limit_share(*result));
    for (const auto& [name, time] : competitor_times(*result))
      speedups[name].push_back(time / time_of(*result));
  }
  std::string text = fmt::format("{} at {} of the limit",
                                 cases.size() == 1 ? cases[0]->id + " runs" : "Kernels run",
                                 span_of(shares, 0, "%"));
  for (const auto& [name, ratios] : speedups)
    text += fmt::format(", {} as fast as {}", span_of(ratios, 2, "x"), name);
  if (cases.size() == 1) return text + '.';
  return fmt::format("{}. Furthest from its limit is {}.", text,
                     cases[std::ranges::min_element(shares) - shares.begin()]->id);
}

Chart kernel_chart(const std::string& prefix, const Cases& cases) {
  const CaseNames names(cases);
  Chart chart{.title = fmt::format("{}{} {}", prefix,
                                   cases[0]->id.substr(0, cases[0]->id.find('/')), names.common),
              .x = {"speed, in % of the limit", Axis::Kind::from_zero},
              .y = {},
              .rules = {100}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    chart.labels.push_back(names.labels[i].empty() ? names.common : names.labels[i]);
    const auto add = [&](const std::string& name, double share) {
      Plot& plot = chart.plot(name, Plot::Style::bars);
      plot.x.resize(cases.size(), no_value);
      plot.x[i] = 100 * share;
    };
    const double share = limit_share(*cases[i]);
    add("fusedstep", share);
    for (const auto& [name, time] : competitor_times(*cases[i]))
      add(name, share * time_of(*cases[i]) / time);
  }
  return chart;
}

double bytes_of(const CaseResult& result) {
  return std::strtod(result.param("bytes").c_str(), nullptr);
}

Chart bandwidth_chart(const std::string& prefix, const Cases& cases, const CaseNames& names) {
  Chart chart{
      prefix + names.common, {"message", Axis::Kind::bytes}, {"GB/s", Axis::Kind::from_zero}};
  std::map<std::string, std::map<double, std::vector<double>>> competitors;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const double bytes = bytes_of(*cases[i]);
    chart.plot(names.labels[i], Plot::Style::line).add(bytes, bytes / time_of(*cases[i]) / 1e9);
    for (const auto& [name, time] : competitor_times(*cases[i]))
      competitors[name][bytes].push_back(bytes / time / 1e9);
  }
  for (const auto& [name, by_size] : competitors) {
    Plot& plot = chart.plot(name + " (baseline)", Plot::Style::dashed);
    plot.colour = "doubt";
    for (const auto& [bytes, rates] : by_size) plot.add(bytes, median(rates));
  }
  return chart;
}

/// Names the fastest codec at the largest and the smallest message. The cases must be sorted by
/// size.
std::string bandwidth_finding(const Cases& cases, const CaseNames& names) {
  const auto fastest_like = [&](const CaseResult& like) {
    const auto best = std::ranges::min_element(cases, {}, [&](const CaseResult* result) {
      return std::pair(bytes_of(*result) != bytes_of(like), time_of(*result));
    });
    const double time = time_of(**best);
    std::string text =
        fmt::format("at {} is {}, with {}", format_bytes(bytes_of(like)),
                    names.labels[best - cases.begin()], format_value(bytes_of(like) / time, "B/s"));
    for (const auto& [name, theirs] : competitor_times(**best))
      text += fmt::format(" ({:.2f}x {})", theirs / time, name);
    return text;
  };
  std::string text =
      fmt::format("For {}, the fastest {}", names.common, fastest_like(*cases.back()));
  if (bytes_of(*cases[0]) != bytes_of(*cases.back()))
    text += "; the fastest " + fastest_like(*cases[0]);
  return text + '.';
}

}  // namespace

void add_kernel_section(const LatestResults& latest, Page& page) {
  constexpr std::size_t max_bars = 24;
  Cases kernels;
  for (const std::string_view command : {"optim/", "step/", "checkpoint/"}) {
    Cases cases = latest.ok_cases(command);
    std::erase_if(cases, [](const CaseResult* result) {
      return !std::isfinite(limit_share(*result) * time_of(*result));
    });
    if (command != "checkpoint/") kernels.insert(kernels.end(), cases.begin(), cases.end());
    for (std::size_t begin = 0; begin < cases.size(); begin += max_bars) {
      page.section("Kernels",
                   "Each against its limit, a loop that only moves the same bytes, and against "
                   "what was timed in turns with it. Longer is faster.")
          .charts.push_back(kernel_chart(
              latest.prefix,
              {cases.data() + begin, cases.data() + std::min(begin + max_bars, cases.size())}));
    }
  }
  if (!kernels.empty())
    page.findings.push_back({Finding::Severity::neutral, latest.prefix + kernel_finding(kernels)});
}

void add_collective_section(const LatestResults& latest, Page& page) {
  std::map<std::string, Cases> by_setting;
  for (const CaseResult* result : latest.ok_cases("comm/")) {
    if (!std::isfinite(bytes_of(*result) * time_of(*result)) || bytes_of(*result) <= 0) continue;
    std::string setting;
    for (const char* key : {"op", "ranks", "workers", "threads", "device", "dtype", "transport"})
      setting += result->param(key) + '/';
    by_setting[setting].push_back(result);
  }
  for (auto& [setting, cases] : by_setting) {
    std::ranges::stable_sort(cases, {}, [](const CaseResult* result) { return bytes_of(*result); });
    const CaseNames names(cases);
    page.section("Collectives",
                 "The size of a message before compression, over the slowest rank's time, codec "
                 "included.")
        .charts.push_back(bandwidth_chart(latest.prefix, cases, names));
    page.findings.push_back(
        {Finding::Severity::neutral, latest.prefix + bandwidth_finding(cases, names)});
  }
}

}  // namespace fusedstep::results
