#include <cmath>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/export/export.hpp>
#include <fusedstep/results/markup.hpp>
#include <fusedstep/results/store/context_fields.hpp>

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

}  // namespace

Export format_csv(const std::vector<ReportFile>& files) {
  Export made;
  std::vector<bool> complete;
  std::vector<std::string> fixed;
  SparseColumns metrics;
  SparseColumns params;
  for (const ReportFile& file : files) {
    for (const auto& [name, report, pinned] : read_reports(file)) {
      if (!report.complete) made.unfinished.push_back(name);
      const ContextFields fields = flatten_context(report.context);
      const std::string launch =
          cells_of({name, report.context_text("started"), report.context_text("label"),
                    field_or_empty(fields, "hosts"), report.context_text("commit")});
      for (const CaseResult& result : report.cases) {
        fixed.push_back(fmt::format(
            "{},{}", launch,
            cells_of({result.id, to_string(result.status), result.reason, result.digest})));
        complete.push_back(report.complete);
        add_row(result, metrics, params);
      }
    }
  }
  made.text =
      fmt::format("report,started,label,hosts,commit,id,status,reason,digest{}{},complete\r\n",
                  metrics.head(), params.head());
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    made.text += fmt::format("{}{}{},{}\r\n", fixed[i], metrics.row(i), params.row(i),
                             complete[i] ? "true" : "false");
  }
  return made;
}

}  // namespace fusedstep::results
