#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/advice_table.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/comm_table.hpp>
#include <fusedstep/results/searches.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/train_table.hpp>

namespace fusedstep::results {
namespace {

constexpr std::size_t max_tensors_shown = 500;

/// Formats each tensor's error and the growth of the residuals, for cases that exchanged the same
/// gradient files.
std::string format_errors(const std::vector<const CaseResult*>& cases) {
  const auto row_of = [&](TextRow row, const auto& value_in) {
    for (const CaseResult* result : cases) row.push_back(three_digits(value_in(*result)));
    return row;
  };
  TextRow head{"tensor", "values"};
  std::ranges::copy(CaseNames(cases).labels, std::back_inserter(head));
  std::vector<TextRow> rows{head};
  const json::array& tensors = cases[0]->details.at("tensors").as_array();
  for (std::size_t i = 0; i < std::min(tensors.size(), max_tensors_shown); ++i) {
    rows.push_back(
        row_of({printable(plain_text(tensors[i].at("name"))), plain_text(tensors[i].at("values"))},
               [&](const CaseResult& result) {
                 return number_or_nan(result.details.at("tensors").at(i).at("error"));
               }));
  }
  if (tensors.size() > max_tensors_shown)
    rows.push_back({fmt::format("({} more in the report)", tensors.size() - max_tensors_shown)});
  rows.push_back(row_of(
      {"all", ""}, [](const CaseResult& result) { return result.metric("error").value_or(NAN); }));

  const std::size_t steps = cases[0]->details.at("residual_norms").as_array().size();
  const std::size_t shown = std::min<std::size_t>(steps, 8);
  head.front() = "after step";
  head[1].clear();
  std::vector<TextRow> residuals{head};
  for (std::size_t i = 0; i < shown; ++i) {
    const std::size_t step = i == 0 ? 0 : i * (steps - 1) / (shown - 1);
    residuals.push_back(row_of({fmt::to_string(step + 1), ""}, [&](const CaseResult& result) {
      return number_or_nan(result.details.at("residual_norms").at(step));
    }));
  }
  residuals.push_back(row_of({"growth", ""}, [](const CaseResult& result) {
    return result.metric("residual_growth").value_or(NAN);
  }));
  return fmt::format(
      "\nError against the exact mean, over its norm, in all steps of {}:\n{}"
      "\nThe residuals' norm over the gradients'. If it keeps growing, a codec is falling "
      "behind:\n{}",
      printable(cases[0]->param("grads")), format_columns(rows, "<>"),
      format_columns(residuals, "<>"));
}

std::string format_searches(const std::vector<CaseResult>& cases, bool with_trials) {
  std::string out;
  for (const CaseResult& result : cases) {
    const std::vector<std::string> sentences = describe_searches(result);
    if (sentences.empty()) continue;
    out += fmt::format("{}{}\n{}", with_trials && out.empty() ? "" : "\n", printable(result.id),
                       with_trials ? format_trials(result) : "");
    for (const std::string& sentence : sentences) out += printable(sentence) + '\n';
  }
  return out;
}

}  // namespace

std::string format_report(const Report& report, std::string_view caveat) {
  const bool all_tuners = std::ranges::all_of(
      report.cases, [](const CaseResult& result) { return result.id.starts_with("tune/"); });
  if (all_tuners)
    return format_searches(report.cases, true).append(format_reasons(report.cases)).append(caveat);
  const bool all_comm = std::ranges::all_of(report.cases, [](const CaseResult& result) {
    return result.id.starts_with("comm/") && result.params.contains("bytes");
  });
  std::vector<const CaseResult*> trainings;
  for (const CaseResult& result : report.cases) {
    if (result.id.starts_with("train/")) trainings.push_back(&result);
  }
  std::string out = all_comm ? format_comm_table(report.cases) : format_table(report.cases);
  if (!trainings.empty()) {
    const std::string table = format_train_table(trainings);
    out = trainings.size() == report.cases.size() ? table + format_reasons(report.cases)
                                                  : out + '\n' + table;
  }
  out += format_searches(report.cases, false);
  out += caveat;

  std::map<std::string, std::vector<const CaseResult*>> studies;
  for (const CaseResult& result : report.cases) {
    if (!result.details.contains("tensors")) continue;
    // `merge` may be given reports of release 0.1.0, which identify the files by their time.
    studies[result.param("grads") + result.param("model_digest") + result.param("model_modified")]
        .push_back(&result);
  }
  for (const auto& [gradients, cases] : studies) out += format_errors(cases);
  return report.advice.empty() ? out : out + format_advice(report.advice);
}

}  // namespace fusedstep::results
