#include <algorithm>
#include <cctype>
#include <cstdint>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/fleet/host_list.hpp>

namespace fusedstep::results {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t max_digits = 18, max_host_length = 255;

bool is_host_number(std::string_view text) {
  return !text.empty() && text.size() <= max_digits &&
         text.find_first_not_of(decimal_digits) == std::string_view::npos;
}

/// Splits a list at the commas and blanks that are outside brackets.
std::vector<std::string> list_items(std::string_view text) {
  std::vector<std::string> items(1);
  bool inside = false;
  for (const char c : text) {
    if (c == '[' || c == ']') inside = c == '[';
    const bool is_blank = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!inside && (c == ',' || is_blank)) {
      items.emplace_back();
    } else if (!is_blank) {
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

void require_few_hosts(std::size_t count) {
  if (count > max_hosts) bad_input("it names more than {} hosts", max_hosts);
}

/// Expands the text between brackets: "08-10,12" gives 08, 09, 10 and 12.
std::vector<std::string> numbers_of(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : list_items(ranges)) {
    const std::string low = range.substr(0, range.find('-'));
    const std::string high = range.substr(range.find('-') + 1);
    if (!is_host_number(low) || !is_host_number(high) || std::stoll(low) > std::stoll(high))
      bad_input("'{:.100}' is not a range such as 01-16", range);
    require_few_hosts(numbers.size() + std::stoll(high) - std::stoll(low) + 1);
    for (std::int64_t number = std::stoll(low); number <= std::stoll(high); ++number)
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
  }
  if (numbers.empty()) bad_input("there is nothing between [ and ]");
  return numbers;
}

std::vector<std::string> hosts_in_item(std::string_view item) {
  std::vector<std::string> names(1);
  while (!item.empty()) {
    std::size_t end = std::min(item.find('['), item.size());
    std::vector<std::string> parts{std::string(item.substr(0, end))};
    if (end == 0) {
      end = item.find(']');
      if (end == std::string_view::npos) bad_input("a [ is not closed");
      parts = numbers_of(item.substr(1, end++ - 1));
    }
    require_few_hosts(names.size() * parts.size());
    if (names[0].size() + parts[0].size() > max_host_length)
      bad_input("a name is longer than {} characters", max_host_length);
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& part : parts) longer.push_back(name + part);
    }
    names = std::move(longer);
    item.remove_prefix(end);
  }
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  };
  if (names[0].starts_with('-') || !std::ranges::all_of(names[0], is_allowed))
    bad_input("'{}' is not a host name", names[0]);
  return names;
}

/// The numbers at the end of host names, sorted by their width and then by their value.
using HostNumbers = std::set<std::pair<std::size_t, std::string>>;

std::string format_ranges(const HostNumbers& numbers) {
  std::vector<std::pair<std::string, std::string>> ranges;
  for (const auto& [width, number] : numbers) {
    if (!ranges.empty() && number == fmt::format("{:0{}}", std::stoll(ranges.back().second) + 1,
                                                 ranges.back().first.size())) {
      ranges.back().second = number;
    } else {
      ranges.emplace_back(number, number);
    }
  }
  std::vector<std::string> texts;
  texts.reserve(ranges.size());
  for (const auto& [low, high] : ranges)
    texts.push_back(low == high ? low : fmt::format("{}-{}", low, high));
  return numbers.size() == 1 ? texts[0] : fmt::format("[{}]", fmt::join(texts, ","));
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list, std::string_view origin) {
  return with_error_prefix(std::string(origin), [&] {
    std::vector<std::string> hosts;
    std::set<std::string> seen;
    std::size_t named = 0;
    for (const std::string& item : list_items(list)) {
      for (const std::string& host : hosts_in_item(item)) {
        require_few_hosts(++named);
        if (seen.insert(host).second) hosts.push_back(host);
      }
    }
    if (hosts.empty()) bad_input("it names no host");
    return hosts;
  });
}

std::string format_hosts(const std::vector<std::string>& hosts) {
  // Hosts are grouped by the text before their number. The flag is false for a name without a
  // number.
  std::map<std::pair<std::string, bool>, HostNumbers> groups;
  for (const std::string& host : hosts) {
    const std::size_t start = host.find_last_not_of(decimal_digits) + 1;
    const std::string number = host.substr(start);
    if (is_host_number(number)) {
      groups[{host.substr(0, start), true}].emplace(number.size(), number);
    } else {
      groups[{host, false}];
    }
  }
  std::vector<std::string> items;
  items.reserve(groups.size());
  for (const auto& [key, numbers] : groups)
    items.push_back(key.second ? key.first + format_ranges(numbers) : key.first);
  return fmt::to_string(fmt::join(items, ","));
}

}  // namespace fusedstep::results
