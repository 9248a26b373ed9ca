#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/results/page/sections.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Returns one of a training's curves, with NaN for each item that is not a number.
std::vector<double> curve_of(const CaseResult& result, const char* name) {
  std::vector<double> values;
  const json::value list = member_at(result.details, fmt::format("curves/{}", name));
  if (!list.is_array()) return values;
  values.reserve(list.get_array().size());
  for (const json::value& item : list.get_array())
    values.push_back(item.is_number() ? item.to_number<double>() : no_value);
  return values;
}

double metric_or_nan(const CaseResult* result, const char* name) {
  return result->metric(name).value_or(no_value);
}

/// Names the most accurate training, and the one that sent the fewest bytes.
std::string training_finding(std::vector<const CaseResult*> cases) {
  std::erase_if(cases, [](const CaseResult* result) {
    return std::isnan(metric_or_nan(result, "accuracy") * metric_or_nan(result, "bytes_share"));
  });
  if (cases.empty()) return "";
  const CaseNames names(cases);
  const auto with_least = [&](const auto& cost) {
    const auto found = std::ranges::min_element(cases, {}, cost);
    return fmt::format("{} reaches {:.2f}% accuracy with {:.1f}% of the bytes",
                       names.labels[found - cases.begin()], 100 * metric_or_nan(*found, "accuracy"),
                       100 * metric_or_nan(*found, "bytes_share"));
  };
  const std::string best =
      with_least([](const CaseResult* one) { return -metric_or_nan(one, "accuracy"); });
  const std::string leanest =
      with_least([](const CaseResult* one) { return metric_or_nan(one, "bytes_share"); });
  if (cases.size() == 1) return fmt::format("The training with {}.", best);
  if (best == leanest)
    return fmt::format("Of {}, {}: none is better or sends less.",
                       pluralize(cases.size(), "training"), best);
  return fmt::format("Of {}, the best, {}; the leanest, {}.", pluralize(cases.size(), "training"),
                     best, leanest);
}

}  // namespace

void add_training_section(const LatestResults& latest, Page& page) {
  constexpr std::size_t max_per_chart = 12;
  constexpr std::size_t max_points = 400;
  const std::vector<const CaseResult*> all = latest.ok_cases("train/");
  for (std::size_t begin = 0; begin < all.size(); begin += max_per_chart) {
    const std::vector cases(all.data() + begin,
                            all.data() + std::min(begin + max_per_chart, all.size()));
    const CaseNames names(cases);
    Chart accuracy{fmt::format("{}Accuracy against bytes sent: {}", latest.prefix, names.common),
                   {"sent by a worker, in all steps", Axis::Kind::bytes},
                   {"test accuracy, %"}};
    Chart losses{
        fmt::format("{}Loss: {}", latest.prefix, names.common), {"step"}, {"training loss"}};
    bool any_accuracy = false;
    bool any_loss = false;
    for (std::size_t i = 0; i < cases.size(); ++i) {
      const double sent = metric_or_nan(cases[i], "encoded_bytes");
      const double test_accuracy = metric_or_nan(cases[i], "accuracy");
      Plot& dot = accuracy.plots.emplace_back(Plot{names.labels[i], Plot::Style::dots});
      if (sent > 0 && std::isfinite(test_accuracy)) dot.add(sent, 100 * test_accuracy);
      Plot& curve =
          losses.plots.emplace_back(Plot{names.labels[i], Plot::Style::curve,
                                         curve_of(*cases[i], "step"), curve_of(*cases[i], "loss")});
      curve.y.resize(curve.x.size(), no_value);
      curve.downsample(max_points);
      any_accuracy = any_accuracy || !dot.x.empty();
      any_loss = any_loss || !curve.x.empty();
    }
    for (const auto& [chart, has_any] : {std::pair{&accuracy, any_accuracy}, {&losses, any_loss}}) {
      if (has_any)
        page.section("Training", "What compression saves, and what it costs.")
            .charts.push_back(*chart);
    }
  }
  if (const std::string text = training_finding(all); !text.empty())
    page.findings.push_back({Finding::Severity::neutral, latest.prefix + text});
}

}  // namespace fusedstep::results
