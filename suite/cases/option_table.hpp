#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/cases/option_value.hpp>

// Each kind of case has a struct of options, whose members' initialisers are the defaults, and a
// function `option_table(Options&)`, which returns a row for each member. Flags, `--help`, the keys
// of plans, ids and the `params` of reports are all made from those rows.
namespace fusedstep::suite {

/// Reads and writes one member of an options struct, which must outlive it.
struct Field {
  OptionType type;
  /// Returns nothing if the member is unset.
  std::function<std::optional<OptionValue>()> get;
  /// Takes what `read_value` gives for `type`. Throws `std::invalid_argument` for an unknown name.
  std::function<void(const OptionValue&)> set;
};

/// When and where the id of a case shows an option. No id shows one that is unset.
enum class InId : std::uint8_t {
  unless_default,
  always,
  unless_mpi,    ///< For the transport, whose value "mpi" has never been part of an id.
  as_operation,  ///< The value is the id's second word, as in "comm/broadcast".
  as_workers     ///< The value is `CaseId::workers`.
};

/// One row of a table.
struct Option {
  /// The key in plans, ids and reports. The flag is the same with dashes for underscores.
  std::string name;
  Field field;
  /// `--help` adds the member's default to this text, unless the text has "(default" already.
  std::string help;
  InId in_id = InId::unless_default;
  /// Other flags with the same meaning, such as "-d,--datatype".
  std::string_view aliases = {};
  /// The values that the command runs one after another if the flag is left out. A plan takes the
  /// member's default instead.
  std::vector<OptionValue> command_values = {};
  /// Whether a sweep passes the flag to each launch even if the plan leaves it out. That is needed
  /// wherever the command would otherwise run several values.
  bool always_passed = false;
};

using OptionTable = std::vector<Option>;

/// Returns the rows of all `parts`, in order.
OptionTable join_tables(std::initializer_list<OptionTable> parts);

/// Returns the row with that name. Throws `std::invalid_argument` if there is none.
Option& find_option(OptionTable& table, std::string_view name);

/// Returns the default options, with `arguments` in their place. Throws `std::invalid_argument`.
template <class Options>
Options parse(const Arguments& arguments) {
  Options options;
  OptionTable table = option_table(options);
  for (const auto& [name, value] : arguments) find_option(table, name).field.set(value);
  return options;
}

/// Points to a member, which is optional if it has no default or if `validate` may unset it.
template <class Value>
using Member = std::variant<Value*, std::optional<Value>*>;

Field as_flag(Member<bool> member);
Field as_count(Member<std::int64_t> member);
Field as_size(Member<std::int64_t> member);
Field as_real(Member<double> member);
Field as_name(Member<std::string> member);
Field as_words(Member<std::string> member);
Field as_model(Member<std::string> member);
Field as_input_folder(Member<std::string> member);
Field as_output_folder(Member<std::string> member);
/// An empty list counts as unset.
Field as_list(std::vector<std::int64_t>* member);
/// Takes any spelling that `find_data_type` knows. An error starts with `name`.
Field as_data_type(Member<DataType> member, const char* name);

/// The name of one value of an enumeration.
template <class Enum>
struct Choice {
  std::string_view name;
  Enum value;
};

/// Binds an enumeration, or an optional one, to a static array of `Choice`s. An error calls the
/// value a `noun`, as in "unknown layout 'tiled'".
template <class Enum, class Choices>
Field as_choice(Enum* member, const Choices& choices, const char* noun) {
  return {.type = OptionType::name,
          .get = [member, &choices]() -> std::optional<OptionValue> {
            for (const auto& choice : choices) {
              if (*member == choice.value) return std::string(choice.name);
            }
            return std::nullopt;
          },
          .set =
              [member, &choices, noun](const OptionValue& value) {
                *member = detail::find_named(choices, std::get<std::string>(value), noun).value;
              }};
}

/// Returns `count`. Throws `std::invalid_argument`, naming the option, unless it is in the range.
std::int64_t require_in_range(const char* name, std::int64_t count, std::int64_t least,
                              std::int64_t most);

}  // namespace fusedstep::suite
