#include <algorithm>
#include <utility>

#include <boost/spirit/home/x3/char.hpp>
#include <boost/spirit/home/x3/core.hpp>
#include <boost/spirit/home/x3/operator.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/launch/shell_words.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {

// Boost's ready-made splitters do not serve: split_unix lets ' close " and accepts an open quote,
// and process::v2::shell expands variables and refuses the braces of {ranks}.
std::optional<std::vector<std::string>> split_shell_words(const std::string& text) {
  namespace x3 = boost::spirit::x3;
  using x3::char_;
  std::vector<std::string> words;
  std::string word;
  const auto letter = [&](const auto& match) { word += x3::_attr(match); };
  const auto end_word = [&] { words.push_back(std::exchange(word, {})); };

  const auto blanks = *char_(" \t\r\n");
  const auto single_quoted = '\'' >> *(~char_('\''))[letter] >> '\'';
  const auto double_quoted =
      '"' >> *(('\\' >> char_("\"\\$`")[letter]) | (~char_('"'))[letter]) >> '"';
  const auto bare = ('\\' >> char_[letter]) | (~char_(" \t\r\n'\"\\"))[letter];
  const auto line = blanks >> *((+(single_quoted | double_quoted | bare))[end_word] >> blanks);

  auto next = text.begin();
  if (!x3::parse(next, text.end(), line) || next != text.end()) return std::nullopt;
  return words;
}

std::string quoted_command(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("-_=/.,:+%@").find(static_cast<char>(c)) != std::string::npos;
    });
    line += line.empty() ? "" : " ";
    line += is_plain ? word : fmt::format("'{}'", fmt::join(split(word, "'"), "'\\''"));
  }
  return line;
}

}  // namespace fusedstep::suite
