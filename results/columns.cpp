#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include <fmt/core.h>

#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/table.hpp>

namespace fusedstep::results {
namespace {

/// Splits an id into its operation and its "name=value" parts, without `bytes` and `codec`. A slash
/// inside a value, as in a path, does not start a new part.
std::vector<std::string> parts_of(const CaseResult& result) {
  std::vector<std::string> parts;
  std::istringstream id(result.id.substr(result.id.find('/') + 1));
  for (std::string part; std::getline(id, part, '/');) {
    if (parts.empty() || (part.find('=') != std::string::npos &&
                          result.params.contains(part.substr(0, part.find('='))))) {
      parts.push_back(part);
    } else {
      parts.back().append("/").append(part);
    }
  }
  std::erase_if(parts, [](const std::string& part) {
    return part.starts_with("bytes=") || part.starts_with("codec=");
  });
  return parts;
}

}  // namespace

std::string format_columns(const std::vector<TextRow>& rows, std::string_view alignment) {
  std::vector<std::size_t> widths;
  for (const TextRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string out;
  for (const TextRow& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      out += (alignment[std::min(i, alignment.size() - 1)] == '<' ? row[i] + gap : gap + row[i]) +
             "  ";
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

std::vector<TextRow> printable(std::vector<TextRow> rows) {
  for (TextRow& row : rows) {
    for (std::string& cell : row) cell = printable(cell);
  }
  return rows;
}

double number_or_nan(const json::value& value) {
  return value.is_null() ? std::nan("") : value.to_number<double>();
}

std::string three_digits(double value) {
  return std::isfinite(value) ? fmt::format("{:.3g}", value) : "-";
}

std::string result_label(const CaseResult& result) {
  if (result.status != Status::ok) return std::string(to_string(result.status));
  return result.checked() ? "right" : "unchecked";
}

std::string against_baseline(const CaseResult& result) {
  const std::optional<double> speedup = result.metric("speedup");
  if (!speedup || !result.interleaved_ops.contains("baseline")) return "-";
  return fmt::format("{:5.2f}x {}", *speedup,
                     printable(result.interleaved_ops.at("baseline").name));
}

std::string format_reasons(const std::vector<CaseResult>& cases) {
  std::string out;
  for (const CaseResult& result : cases) {
    if (result.status == Status::ok) continue;
    out += fmt::format("\n{}: {}\n  {}\n", to_string(result.status), printable(result.id),
                       printable(result.reason));
  }
  return out;
}

std::string setting_without_codec(const json::object& params) {
  std::map<std::string, std::string> sorted;
  for (const auto& member : params) sorted.emplace(member.key(), plain_text(member.value()));
  for (const char* key :
       {"codec", "block", "by_column", "sign_mode", "rounding", "residuals", "exact_below"})
    sorted.erase(key);
  std::string setting;
  for (const auto& [key, value] : sorted) setting += fmt::format("{}={}\n", key, value);
  return setting;
}

CaseNames::CaseNames(const std::vector<const CaseResult*>& cases) {
  std::map<std::string, std::size_t> uses;
  for (const CaseResult* result : cases) {
    for (const std::string& part : parts_of(*result)) ++uses[part];
  }
  for (const CaseResult* result : cases) {
    std::string& name = labels.emplace_back(printable(result->param("codec")));
    common.clear();
    for (const std::string& part : parts_of(*result)) {
      std::string& list = uses[part] == cases.size() ? common : name;
      list.append(list.empty() ? "" : " ").append(printable(part));
    }
  }
}

}  // namespace fusedstep::results
