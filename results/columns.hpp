#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/report.hpp>

// What the tables for people have in common.
namespace fusedstep::results {

using TextRow = std::vector<std::string>;

/// Lines the rows up. `sides` has < or > for each column, and its last serves any further ones.
std::string format_columns(const std::vector<TextRow>& rows, std::string_view sides);

/// With each cell made safe for a terminal.
std::vector<TextRow> printable(std::vector<TextRow> rows);

/// A report writes a number that is not finite as null.
double number_or_nan(const json::value& value);

/// Such as "0.0123", or "-" for a value that is not finite.
std::string three_digits(double value);

/// "right", "unchecked", or the status.
std::string verdict_of(const CaseResult& result);

/// Such as " 1.25x native", or "-".
std::string against_baseline(const CaseResult& result);

/// The reason for each case that is not ok.
std::string format_reasons(const std::vector<CaseResult>& cases);

/// A case's parameters apart from the codec and its settings, as text. Two cases compare codecs
/// like with like only if this is equal.
std::string setting_without_codec(const json::object& params);

/// Names for cases: the codec, and the other parts of the id that not all share, apart from the
/// size.
struct CaseNames {
  explicit CaseNames(const std::vector<const CaseResult*>& cases);

  std::string shared;
  std::vector<std::string> each;
};

}  // namespace fusedstep::results
