#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/cases/option_value.hpp>
#include <fusedstep/suite/models/model.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::Node;

std::vector<Node> items_or_itself(const Node& node) {
  return node.value().is_array() ? node.items() : std::vector{node};
}

/// Returns a list as text such as "3,1". A plan may also give it as an array, or as one number.
std::string read_list(const Node& node) {
  std::vector<std::int64_t> numbers;
  if (node.value().is_string()) {
    numbers = parse_list(node.text(), node.place());
  } else {
    for (const Node& item : items_or_itself(node)) numbers.push_back(item.count());
    if (numbers.empty()) node.fail("the list is empty");
  }
  return fmt::to_string(fmt::join(numbers, ","));
}

std::string read_words(const Node& node) {
  std::vector<std::string> words;
  for (const Node& item : items_or_itself(node))
    words.push_back(item.value().is_number() ? results::plain_text(item.value())
                                             : std::string(trimmed(item.text())));
  return fmt::to_string(fmt::join(words, ","));
}

}  // namespace

OptionValue read_value(OptionType type, const Node& node) {
  const bool is_text = node.value().is_string();
  switch (type) {
    case OptionType::count_or_ranks:
      if (is_text && normalized_name(node.text()) == "ranks") return "ranks";
      [[fallthrough]];
    case OptionType::count:
      if (!is_text) return node.count();
      return static_cast<std::int64_t>(parse_count(node.text(), node.place(), 0, INT64_MAX));
    case OptionType::size:
      return parse_size(is_text ? node.text() : std::to_string(node.count()), node.place());
    case OptionType::real:
      return is_text ? parse_real(node.text(), node.place()) : node.number();
    case OptionType::name:
      return normalized_name(node.text());
    case OptionType::words:
      return read_words(node);
    case OptionType::list:
      return read_list(node);
    case OptionType::model:
      return canonical_model_name(node.text());
    case OptionType::input_folder:
    case OptionType::output_folder:
      return node.text();
    case OptionType::flag:
      break;
  }
  const std::string word = is_text ? normalized_name(node.text()) : "";
  return word == "true" || word == "false" ? word == "true" : node.flag();
}

std::vector<std::int64_t> parse_list(std::string_view text, std::string_view origin) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : split(text, ","))
    numbers.push_back(static_cast<std::int64_t>(parse_count(word, origin, 0, INT64_MAX)));
  return numbers;
}

boost::json::value json_of(const OptionValue& value) {
  return std::visit([](const auto& held) { return boost::json::value(held); }, value);
}

std::string text_of(const OptionValue& value) { return results::plain_text(json_of(value)); }

}  // namespace fusedstep::suite
