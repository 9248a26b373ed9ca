#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::suite {

/// A setting of a kind of case. It is a flag of that kind's command, and a key in plans.
struct Parameter {
  /// `words` is text that its kind of case takes apart, and may be given as numbers too.
  /// `count_or_ranks` is a count, or the word "ranks" for as many as the job has.
  enum class Type : std::uint8_t {
    name,
    model,
    count,
    count_or_ranks,
    size,
    real,
    flag,
    list,
    path,
    words
  };

  std::string name;
  Type type;
  std::string help;
  boost::json::value fallback = nullptr;  ///< Null if it may stay unset.
  bool always_in_id = false;              ///< Otherwise only where it differs from the fallback.
};

using Parameters = std::vector<Parameter>;

/// The value in its one spelling. Numbers may be given as text, as they are on a command line.
boost::json::value read_parameter(Parameter::Type type, const results::Node& node);

/// The numbers of a parameter of the type `list`, or none if it is not there.
std::vector<std::int64_t> numbers_in(const boost::json::object& params, std::string_view key);

/// A whole number within bounds. `origin` names it in an error.
std::uint64_t parse_count(std::string_view text, std::string_view origin, std::uint64_t least,
                          std::uint64_t most);

double parse_real(std::string_view text, std::string_view origin);

using results::parse_size;

}  // namespace fusedstep::suite
