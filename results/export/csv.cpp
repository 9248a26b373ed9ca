#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/export/export.hpp>
#include <fusedstep/results/export/moments.hpp>
#include <fusedstep/results/markup.hpp>
#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/results/store/sweep_shares.hpp>

namespace fusedstep::results {
namespace {

/// CSV columns that only some rows have a value in. They are ordered by their first use.
class SparseColumns {
 public:
  void start_row() { rows_.emplace_back(); }

  void set(const std::string& name, const std::string& cell) {
    const auto [place, is_new] = places_.try_emplace(name, heads_.size());
    if (is_new) heads_.push_back(as_csv(name));
    rows_.back().resize(std::max(rows_.back().size(), place->second + 1));
    rows_.back()[place->second] = cell;
  }

  /// The heading and the rows have a comma before each cell, so that they can be appended to a
  /// line.
  std::string head() const { return joined(heads_); }
  std::string row(std::size_t index) const { return joined(rows_[index]); }

 private:
  std::string joined(std::vector<std::string> cells) const {
    cells.resize(heads_.size());
    return fmt::format("{}{}", cells.empty() ? "" : ",", fmt::join(cells, ","));
  }

  std::map<std::string, std::size_t> places_;
  std::vector<std::string> heads_;
  std::vector<std::vector<std::string>> rows_;
};

std::string cells_of(std::initializer_list<std::string_view> texts) {
  std::vector<std::string> cells;
  for (const std::string_view text : texts) cells.push_back(as_csv(text));
  return fmt::to_string(fmt::join(cells, ","));
}

void add_row(const CaseResult& result, SparseColumns& metrics, SparseColumns& params) {
  metrics.start_row();
  params.start_row();
  for (const auto& [key, metric] : result.metrics)
    metrics.set(key, std::isfinite(metric.value) ? fmt::to_string(metric.value) : "");
  for (const auto& member : result.params) {
    const std::string text = result.param(member.key());
    params.set(fmt::format("params.{}", std::string_view(member.key())),
               member.value().is_number() ? text : as_csv(text));
  }
}

/// Returns the cells `sample_count`, `sample_min`, `sample_max`, `sample_stddev` and `spread`.
std::string spread_cells(std::vector<double> samples) {
  std::erase_if(samples, [](double sample) { return !std::isfinite(sample); });
  if (samples.empty()) return "0,,,,";
  const auto [mean, deviation] = moments_of(samples);
  const auto cell = [](double value) { return std::isfinite(value) ? fmt::to_string(value) : ""; };
  const auto [least, most] = std::ranges::minmax(samples);
  return fmt::format("{},{},{},{},{}", samples.size(), least, most, cell(deviation),
                     cell(deviation / mean));
}

/// Returns every reason not to trust a case's times.
std::string warnings_of(const ContextFields& fields, const CaseResult& result) {
  std::vector<std::string> warnings;
  for (const auto& [name, text] : fields) {
    if (name.starts_with("warnings.")) warnings.push_back(text);
  }
  if (has_emulated_gpu(fields))
    warnings.emplace_back("a GPU was emulated, so the times say nothing of a real one");
  if (member_at(result.details, "sweep/oversubscribed") == true)
    warnings.emplace_back("the threads of this point shared CPUs");
  if (member_at(result.details, "sweep/digest_held") == false)
    warnings.emplace_back("the digest did not hold across the sweep's ranks and threads");
  return fmt::to_string(fmt::join(warnings, "; "));
}

}  // namespace

Export format_csv(const std::vector<ReportFile>& files) {
  Export made;
  // Each row's cells before its metrics, and those after its parameters.
  std::vector<std::string> leading;
  std::vector<std::string> trailing;
  SparseColumns metrics;
  SparseColumns params;
  for_each_report(files, [&](const NamedReport& named) {
    const Report& report = named.report;
    if (!report.complete) made.unfinished.push_back(named.name);
    const std::vector<std::string> planted = planted_flags(report);
    made.planted.add(named.name, planted);
    const ContextFields fields = flatten_context(report.context);
    const std::string launch =
        cells_of({named.name, report.context_text("started"), report.context_text("label"),
                  field_or_empty(fields, "hosts"), report.context_text("commit")});
    const std::string run = cells_of({report.complete ? "true" : "false",
                                      report.context_text("run_id"), report.context_text("seed")});
    // Without its dashes, a flag does not look like a formula.
    std::string flags;
    for (const std::string& flag : planted) flags += (flags.empty() ? "" : " ") + flag.substr(2);
    for (const CaseResult& result : report.cases) {
      leading.push_back(fmt::format(
          "{},{}", launch,
          cells_of({result.id, to_string(result.status), result.reason, result.digest})));
      trailing.push_back(fmt::format("{},{},{}", run, spread_cells(result.samples),
                                     cells_of({warnings_of(fields, result), flags})));
      add_row(result, metrics, params);
    }
  });
  made.text = fmt::format(
      "report,started,label,hosts,commit,id,status,reason,digest{}{},complete,run_id,seed,"
      "sample_count,sample_min,sample_max,sample_stddev,spread,warnings,planted\r\n",
      metrics.head(), params.head());
  for (std::size_t i = 0; i < leading.size(); ++i)
    made.text +=
        fmt::format("{}{}{},{}\r\n", leading[i], metrics.row(i), params.row(i), trailing[i]);
  return made;
}

}  // namespace fusedstep::results
