#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/advice_table.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

std::string format_limit(const json::value& limits, const char* codec) {
  const json::value* limit = limits.as_object().if_contains(codec);
  if (limit == nullptr) return "-";
  if (!std::isfinite(number_or_nan(*limit))) return "any link";
  return number_or_nan(*limit) == 0 ? "no link" : format_rate(number_or_nan(*limit));
}

std::string format_fit(const json::value& model, double projected_link) {
  std::vector<std::string> links;
  for (const json::value& link : model.at("fitted_links").as_array())
    links.push_back(format_rate(number_or_nan(link)));
  if (links.empty()) {
    return "The model is not fitted: it takes sending to cost no processor time, which flatters "
           "fast links. See --fit.\n";
  }
  return fmt::format("The model is fitted at {}, where it is off by at most {:.0f}%.{}\n",
                     fmt::join(links, " and "), 100 * number_or_nan(model.at("worst_misfit")),
                     projected_link > number_or_nan(model.at("fitted_links").as_array().back())
                         ? " On a link faster than these, it can be off by a third or more."
                         : "");
}

std::string format_codecs(const json::array& codecs) {
  std::vector<TextRow> rows{{"codec", "error", "wire", "exchange", "whole step",
                             "beats exact up to", "beats bf16 up to"}};
  for (const json::value& row : codecs) {
    rows.push_back({plain_text(row.at("name")), three_digits(number_or_nan(row.at("error"))),
                    format_bytes(number_or_nan(row.at("wire_bytes"))),
                    format_seconds(number_or_nan(row.at("exchange_time"))),
                    format_seconds(number_or_nan(row.at("step_time"))),
                    format_limit(row.at("pays_up_to"), "exact"),
                    format_limit(row.at("pays_up_to"), "bf16")});
  }
  return format_columns(rows, "<>");
}

std::string format_recommendation(const json::object& advice) {
  const bool has_errors = std::isfinite(number_or_nan(advice.at("codecs").at(0).at("error")));
  std::string out;
  if (!has_errors)
    out += "The errors were not measured (-c 0), so fewer bytes stand for a larger error.\n";
  if (const json::value* bound = advice.if_contains("max_error")) {
    out += fmt::format("Only codecs with a measured error of at most {} are allowed.\n",
                       number_or_nan(*bound));
  }
  const json::value& chosen = advice.at("recommendation");
  const std::string step = format_seconds(number_or_nan(chosen.at("step_time")));
  if (chosen.at("codec") == "exact") {
    return out +
           fmt::format(
               "\nRecommendation: no compression. The projected step takes {}, and no allowed "
               "codec shortens it by 5%.\n",
               step);
  }
  return out + fmt::format(
                   "\nRecommendation: {}. The projected step takes {}, {:.2f}x as fast as without "
                   "compression, and no codec with {} comes within 5% of the fastest that is "
                   "allowed. Check your model's accuracy with it.\n",
                   plain_text(chosen.at("name")), step, number_or_nan(chosen.at("speedup")),
                   has_errors ? "less error" : "more bytes");
}

std::string format_projection(const json::object& advice) {
  return fmt::format(
      "\nProjected, not measured: {} ranks like these on {}, with {} of compute and {} of update "
      "in a step.\n{}{}{}",
      plain_text(advice.at("ranks")), format_rate(number_or_nan(advice.at("link"))),
      format_seconds(number_or_nan(advice.at("compute_time"))),
      format_seconds(number_or_nan(advice.at("update_time"))),
      format_codecs(advice.at("codecs").as_array()),
      format_fit(advice.at("model"), number_or_nan(advice.at("link"))),
      format_recommendation(advice));
}

}  // namespace

std::string format_advice(const json::object& advice) {
  std::string out = format_projection(advice);
  if (const json::value* further = advice.if_contains("further")) {
    for (const json::value& other : further->as_array())
      out += format_projection(other.as_object());
  }
  return out;
}

}  // namespace fusedstep::results
