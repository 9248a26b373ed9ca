#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <fusedstep/results/json_node.hpp>

namespace fusedstep::suite {

/// The syntax of an option's value, on a command line and in a plan.
enum class OptionType : std::uint8_t {
  flag,            ///< True or false.
  count,           ///< A whole number that is not negative.
  count_or_ranks,  ///< A count, or the word "ranks".
  size,            ///< A count that may have a unit, such as 64M.
  real,
  name,   ///< A word, in which case and the choice of dash or underscore do not matter.
  words,  ///< Text that the kind of case takes apart itself. A plan may give a list or a number.
  list,   ///< Counts with commas between them.
  model,  ///< A preset, COUNTxSIZE, or the path of a model.
  input_folder,
  output_folder
};

/// The value of an option. Flags are `bool`, counts and sizes `int64_t`, real numbers `double`, and
/// all others text.
using OptionValue = std::variant<bool, std::int64_t, double, std::string>;

/// The values that a command line or a plan gives to one case, by the names of their options.
using Arguments = std::map<std::string, OptionValue>;

/// Reads a value from a plan, or from a JSON string that holds the text of a flag. Values that mean
/// the same, such as "64M" and 67108864, come out equal. Throws `std::invalid_argument`.
OptionValue read_value(OptionType type, const results::Node& node);

/// Reads the counts in a value of the type `list`. `origin` names the text in an error.
std::vector<std::int64_t> parse_list(std::string_view text, std::string_view origin);

/// Returns the value as a report stores it.
boost::json::value json_of(const OptionValue& value);

/// Returns the value as an id or a flag shows it.
std::string text_of(const OptionValue& value);

}  // namespace fusedstep::suite
