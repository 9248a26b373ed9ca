#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/option_table.hpp>

namespace fusedstep::suite {
namespace {

template <class Value>
std::optional<Value> load_member(Member<Value> member) {
  return std::visit([](const auto* pointer) { return std::optional<Value>(*pointer); }, member);
}

template <class Value>
void store_member(Member<Value> member, const Value& value) {
  std::visit([&](auto* pointer) { *pointer = value; }, member);
}

/// Binds a member whose type is one of those that an `OptionValue` holds.
template <class Value>
Field plain_field(OptionType type, Member<Value> member) {
  return {
      .type = type,
      .get = [member] { return std::optional<OptionValue>(load_member(member)); },
      .set = [member](const OptionValue& value) { store_member(member, std::get<Value>(value)); }};
}

}  // namespace

OptionTable join_tables(std::initializer_list<OptionTable> parts) {
  OptionTable table;
  for (const OptionTable& part : parts) table.insert(table.end(), part.begin(), part.end());
  return table;
}

Option& find_option(OptionTable& table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Option::name);
  if (found == table.end()) detail::refuse_unknown("option", name, detail::names_of(table));
  return *found;
}

Field as_flag(Member<bool> member) { return plain_field(OptionType::flag, member); }
Field as_count(Member<std::int64_t> member) { return plain_field(OptionType::count, member); }
Field as_size(Member<std::int64_t> member) { return plain_field(OptionType::size, member); }
Field as_real(Member<double> member) { return plain_field(OptionType::real, member); }
Field as_name(Member<std::string> member) { return plain_field(OptionType::name, member); }
Field as_words(Member<std::string> member) { return plain_field(OptionType::words, member); }
Field as_model(Member<std::string> member) { return plain_field(OptionType::model, member); }

Field as_input_folder(Member<std::string> member) {
  return plain_field(OptionType::input_folder, member);
}

Field as_output_folder(Member<std::string> member) {
  return plain_field(OptionType::output_folder, member);
}

Field as_list(std::vector<std::int64_t>* member) {
  const auto get = [member]() -> std::optional<OptionValue> {
    if (member->empty()) return std::nullopt;
    return fmt::to_string(fmt::join(*member, ","));
  };
  const auto set = [member](const OptionValue& value) {
    *member = parse_list(std::get<std::string>(value), "a list");
  };
  return {.type = OptionType::list, .get = get, .set = set};
}

Field as_data_type(Member<DataType> member, const char* name) {
  const auto get = [member]() -> std::optional<OptionValue> {
    const std::optional<DataType> type = load_member(member);
    if (!type) return std::nullopt;
    return std::string(to_string(*type));
  };
  const auto set = [member, name](const OptionValue& value) {
    results::with_error_prefix(
        name, [&] { store_member(member, find_data_type(std::get<std::string>(value))); });
  };
  return {.type = OptionType::name, .get = get, .set = set};
}

std::int64_t require_in_range(const char* name, std::int64_t count, std::int64_t least,
                              std::int64_t most) {
  if (count < least || count > most)
    results::bad_input("{} is {}; it must be from {} to {}", name, count, least, most);
  return count;
}

}  // namespace fusedstep::suite
