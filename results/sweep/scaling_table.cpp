#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/sweep/scaling.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {

std::string describe_projection(const Scaling& scaling) {
  if (scaling.projection.empty()) return "";
  const ScalingPoint& end = scaling.projection.back();
  return fmt::format(
      "Projected from {} numbers of ranks up to {}, not measured: on 1,024 ranks {:.1f}x, or "
      "{:.3g}% efficiency, if nothing new gets in the way.",
      scaling.fitted_points, scaling.projection.front().ranks, end.speedup, 100 * end.efficiency);
}

std::string format_scalings(const std::vector<Scaling>& scalings) {
  std::string out;
  for (const Scaling& scaling : scalings) {
    std::vector<TextRow> rows{{"ranks", "threads", "time", "speed-up", "efficiency", "digest"}};
    for (const ScalingPoint& point : scaling.points) {
      std::string digest = printable(point.result->digest.empty() ? "-" : point.result->digest);
      if (point.digest_held) digest += *point.digest_held ? " held" : " DID NOT HOLD";
      rows.push_back({fmt::format("{}", point.ranks), fmt::format("{}", point.threads),
                      format_seconds(point.seconds), fmt::format("{:.2f}x", point.speedup),
                      fmt::format("{:.0f}%", 100 * point.efficiency), digest,
                      point.oversubscribed() ? "threads shared CPUs" : ""});
    }
    out += fmt::format("\n{} scaling of {}\n{}", scaling.is_weak() ? "Weak" : "Strong",
                       printable(scaling.name), format_columns(rows, ">>>>><"));
    if (!scaling.projection.empty()) out += describe_projection(scaling) + '\n';
  }
  return out;
}

}  // namespace fusedstep::results
