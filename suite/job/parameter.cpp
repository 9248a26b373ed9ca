#include <charconv>

#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/parameter.hpp>
#include <fusedstep/suite/models/model.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// Reads a number off the front of `text`.
template <class Number>
bool take_number(std::string_view& text, Number& number) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  text.remove_prefix(end - text.data());
  return error == std::errc();
}

std::vector<std::int64_t> parse_list(std::string_view text, std::string_view origin) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : split(text, ","))
    numbers.push_back(static_cast<std::int64_t>(parse_count(word, origin, 0, INT64_MAX)));
  return numbers;
}

/// A list is kept as text, such as "3,1", and may also be given as an array or as one number.
boost::json::string read_list(const results::Node& node) {
  std::vector<std::int64_t> numbers;
  if (node.value().is_string()) {
    numbers = parse_list(node.text(), node.place());
  } else {
    for (const results::Node& item : node.value().is_array() ? node.items() : std::vector{node})
      numbers.push_back(item.count());
    if (numbers.empty()) node.fail("the list is empty");
  }
  return {fmt::to_string(fmt::join(numbers, ","))};
}

boost::json::string read_words(const results::Node& node) {
  std::vector<std::string> words;
  for (const results::Node& item : node.value().is_array() ? node.items() : std::vector{node})
    words.push_back(item.value().is_number() ? results::plain_text(item.value())
                                             : std::string(trimmed(item.text())));
  return {fmt::to_string(fmt::join(words, ","))};
}

}  // namespace

std::vector<std::int64_t> numbers_in(const boost::json::object& params, std::string_view key) {
  const boost::json::value* list = params.if_contains(key);
  return list != nullptr ? parse_list(list->as_string(), key) : std::vector<std::int64_t>();
}

std::uint64_t parse_count(std::string_view text, std::string_view origin, std::uint64_t least,
                          std::uint64_t most) {
  std::uint64_t number = 0;
  std::string_view rest = text;
  if (!take_number(rest, number) || !rest.empty() || number < least || number > most) {
    results::bad_input("{}: '{}' is not a whole number from {} to {}", origin, text, least, most);
  }
  return number;
}

double parse_real(std::string_view text, std::string_view origin) {
  double number = 0;
  std::string_view rest = text;
  if (!take_number(rest, number) || !rest.empty()) {
    results::bad_input("{}: '{}' is not a number such as 0.001 or 1e-3", origin, text);
  }
  return number;
}

boost::json::value read_parameter(Parameter::Type type, const results::Node& node) {
  const bool as_text = node.value().is_string();
  switch (type) {
    case Parameter::Type::name:
      return boost::json::string(folded(node.text()));
    case Parameter::Type::model:
      return boost::json::string(canonical_model_name(node.text()));
    case Parameter::Type::count_or_ranks:
      if (as_text && folded(node.text()) == "ranks") return "ranks";
      [[fallthrough]];
    case Parameter::Type::count:
      return as_text
                 ? static_cast<std::int64_t>(parse_count(node.text(), node.place(), 0, INT64_MAX))
                 : node.count();
    case Parameter::Type::size:
      return parse_size(as_text ? node.text() : std::to_string(node.count()), node.place());
    case Parameter::Type::real:
      return as_text ? parse_real(node.text(), node.place()) : node.number();
    case Parameter::Type::list:
      return read_list(node);
    case Parameter::Type::path:
      return boost::json::string(node.text());
    case Parameter::Type::words:
      return read_words(node);
    case Parameter::Type::flag:
      break;
  }
  const std::string word = as_text ? folded(node.text()) : "";
  return word == "true" || word == "false" ? word == "true" : node.flag();
}

}  // namespace fusedstep::suite
