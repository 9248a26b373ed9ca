#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/comm_table.hpp>
#include <fusedstep/results/searches.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/train_table.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

constexpr std::size_t most_tensors_shown = 500;

double number(const json::value& value) {
  return value.is_null() ? std::nan("") : value.to_number<double>();
}

std::string figure(double value) {
  return std::isfinite(value) ? fmt::format("{:.3g}", value) : "-";
}

/// Of cases that have studied the same gradients.
std::string format_errors(const std::vector<const CaseResult*>& cases) {
  const auto row_of = [&](TextRow row, const auto& value_in) {
    for (const CaseResult* result : cases) row.push_back(figure(value_in(*result)));
    return row;
  };
  TextRow head{"tensor", "values"};
  std::ranges::copy(CaseNames(cases).each, std::back_inserter(head));
  std::vector<TextRow> rows{head};
  const json::array& tensors = cases[0]->details.at("tensors").as_array();
  for (std::size_t i = 0; i < std::min(tensors.size(), most_tensors_shown); ++i) {
    rows.push_back(
        row_of({printable(plain_text(tensors[i].at("name"))), plain_text(tensors[i].at("values"))},
               [&](const CaseResult& result) {
                 return number(result.details.at("tensors").at(i).at("error"));
               }));
  }
  if (tensors.size() > most_tensors_shown)
    rows.push_back({fmt::format("({} more in the report)", tensors.size() - most_tensors_shown)});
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
      return number(result.details.at("residual_norms").at(step));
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

std::string format_limit(const json::value& limits, const char* codec) {
  const json::value* limit = limits.as_object().if_contains(codec);
  if (limit == nullptr) return "-";
  if (!std::isfinite(number(*limit))) return "any link";
  return number(*limit) == 0 ? "no link" : format_rate(number(*limit));
}

std::string format_fit(const json::value& model, double projected_link) {
  std::vector<std::string> links;
  for (const json::value& link : model.at("fitted_links").as_array())
    links.push_back(format_rate(number(link)));
  if (links.empty()) {
    return "The model is not fitted: it takes sending to cost no processor time, which flatters "
           "fast links. See --fit.\n";
  }
  return fmt::format("The model is fitted at {}, where it is off by at most {:.0f}%.{}\n",
                     fmt::join(links, " and "), 100 * number(model.at("worst_misfit")),
                     projected_link > number(model.at("fitted_links").as_array().back())
                         ? " On a link faster than these, it can be off by a third or more."
                         : "");
}

std::string format_advice(const json::object& advice) {
  std::vector<TextRow> rows{{"codec", "error", "wire", "exchange", "whole step",
                             "beats exact up to", "beats bf16 up to"}};
  for (const json::value& row : advice.at("codecs").as_array()) {
    rows.push_back({plain_text(row.at("name")), figure(number(row.at("error"))),
                    format_bytes(number(row.at("wire_bytes"))),
                    format_seconds(number(row.at("exchange_time"))),
                    format_seconds(number(row.at("step_time"))),
                    format_limit(row.at("pays_up_to"), "exact"),
                    format_limit(row.at("pays_up_to"), "bf16")});
  }
  const json::value& chosen = advice.at("recommendation");
  const std::string step = format_seconds(number(chosen.at("step_time")));
  const std::string verdict =
      chosen.at("codec") == "exact"
          ? fmt::format(
                "no compression. The projected step takes {}, and no allowed codec shortens it by "
                "5%.",
                step)
          : fmt::format(
                "{}. The projected step takes {}, {:.2f}x as fast as without compression, and no "
                "codec with less "
                "error comes within 5% of the fastest. Check your model's accuracy with it.",
                plain_text(chosen.at("name")), step, number(chosen.at("speedup")));
  return fmt::format(
      "\nProjected, not measured: {} ranks like these on {}, with {} of compute and {} of update "
      "in a step.\n{}{}\nRecommendation: {}\n",
      plain_text(advice.at("ranks")), format_rate(number(advice.at("link"))),
      format_seconds(number(advice.at("compute_time"))),
      format_seconds(number(advice.at("update_time"))), format_columns(rows, "<>"),
      format_fit(advice.at("model"), number(advice.at("link"))), verdict);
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
    if (result.details.contains("tensors"))
      studies[result.param("grads") + result.param("model_modified")].push_back(&result);
  }
  for (const auto& [gradients, cases] : studies) out += format_errors(cases);
  return report.advice.empty() ? out : out + format_advice(report.advice);
}

}  // namespace fusedstep::results
