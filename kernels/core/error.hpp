#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fusedstep::detail {

/// Prints the parts one after another into a string, whatever the program's locale is.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

/// Reports a caller's mistake: throws `std::invalid_argument` with the parts as its message.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(concat(parts...));
}

/// Runs `work`. If that throws `std::invalid_argument`, the message gets a prefix of `kind` and
/// `index`, such as "group 2: ".
template <class Work>
auto with_error_prefix(const char* kind, std::size_t index, const Work& work) {
  try {
    return work();
  } catch (const std::invalid_argument& error) {
    refuse(kind, ' ', index, ": ", error.what());
  }
}

/// Returns the names of a table's rows, as "a, b, c".
template <class Rows>
std::string names_of(const Rows& rows) {
  std::string names;
  for (const auto& row : rows) names.append(names.empty() ? "" : ", ").append(row.name);
  return names;
}

/// Returns a hint such as "; did you mean 'sign'?" if `name` resembles one of `names`, which is a
/// list like "a, b, c". Otherwise it returns an empty string.
std::string suggestion(std::string_view name, std::string_view names);

[[noreturn]] void refuse_unknown(std::string_view kind, std::string_view name,
                                 std::string_view names);

/// Returns the row called `name`, or throws `std::invalid_argument` with the valid names. `kind`
/// says in that message what the table holds, such as "codec".
template <class Rows>
const auto& find_named(const Rows& rows, std::string_view name, const char* kind) {
  for (const auto& row : rows) {
    if (row.name == name) return row;
  }
  refuse_unknown(kind, name, names_of(rows));
}

}  // namespace fusedstep::detail
