#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fusedstep::detail {

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Throws the exception that stands for a caller's mistake.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(concat(parts...));
}

/// Runs `work`, and has its refusal say what it is about, such as "group 2".
template <class Work>
auto naming(const char* kind, std::size_t index, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    refuse(kind, ' ', index, ": ", error.what());
  }
}

/// The names of a table's rows, as "a, b, c".
template <class Rows>
std::string names_of(const Rows& rows) {
  std::string names;
  for (const auto& row : rows) names.append(names.empty() ? "" : ", ").append(row.name);
  return names;
}

/// Such as "; did you mean 'sign'?", if one of the names in "a, b, c" is near `name`.
std::string suggestion(std::string_view name, std::string_view names);

[[noreturn]] void refuse_unknown(std::string_view kind, std::string_view name,
                                 std::string_view names);

/// The row called `name`. `kind` says what the table holds, for the error.
template <class Rows>
const auto& find_named(const Rows& rows, std::string_view name, const char* kind) {
  for (const auto& row : rows) {
    if (row.name == name) return row;
  }
  refuse_unknown(kind, name, names_of(rows));
}

}  // namespace fusedstep::detail
