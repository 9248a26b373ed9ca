#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/report.hpp>

// Building blocks of the tables that are printed on a terminal.
namespace fusedstep::results {

using TextRow = std::vector<std::string>;

/// Pads the cells so that the columns line up. `alignment` has a < (left) or > (right) for each
/// column, and its last character also applies to all further columns.
std::string format_columns(const std::vector<TextRow>& rows, std::string_view alignment);

/// Returns the rows with the control characters in each cell replaced.
std::vector<TextRow> printable(std::vector<TextRow> rows);

/// Returns a JSON number, or NaN for null, which is how a report stores a value that is not finite.
double number_or_nan(const json::value& value);

/// Formats a value with three significant digits, or as "-" if it is not finite.
std::string three_digits(double value);

/// Returns the cell of the column "result": "right" or "unchecked" for a case that is ok, and
/// otherwise its status.
std::string result_label(const CaseResult& result);

/// Formats the speed-up over the case's baseline, such as " 1.25x native", or "-" if it has none.
std::string against_baseline(const CaseResult& result);

/// Lists the id and the reason of each case that is not ok.
std::string format_reasons(const std::vector<CaseResult>& cases);

/// Returns a case's parameters as text, without the codec and its settings. The codecs of two cases
/// can be compared only if this text is equal.
std::string setting_without_codec(const json::object& params);

/// Splits the ids of a table's cases into the part that all have in common and a short label for
/// each. The message size is in neither, since it has a column of its own.
struct CaseNames {
  explicit CaseNames(const std::vector<const CaseResult*>& cases);

  std::string common;               ///< Such as "allreduce ranks=2".
  std::vector<std::string> labels;  ///< The codec and what else differs, such as "int8 block=32".
};

}  // namespace fusedstep::results
