#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/suite/cases/case.hpp>
#include <fusedstep/suite/cases/job_facts.hpp>
#include <fusedstep/suite/cases/option_table.hpp>

// A case is defined in three steps, none of which needs a running job:
//
//   parse<Options>(arguments)    turns the values of flags or of a plan into an options struct.
//   validate(options, facts)     checks them together, and says how to run the case.
//   id_of(kind, table, facts)    names the case by its validated options.
//
// Each kind of case supplies its `Options`, with overloads of `option_table` and `validate`.
namespace fusedstep::suite {

/// What `validate` returns. It throws `std::invalid_argument` instead if the options are bad.
template <class Options>
struct Validated {
  /// The options in canonical form, so that one case has one id however it was spelled. For
  /// example, the setting `block` is unset if the codec has no blocks.
  Options options;
  Case definition;
  /// What defaults and percentages came to, such as a training's number of steps. The report
  /// records these values, in place of any option of the same name, but the id does not show them.
  Arguments resolved = {};
};

/// What a kind of case does when it runs, which decides the flags that its command has.
enum class CaseRole : std::uint8_t {
  benchmark,     ///< The runner checks and times its `Workload`.
  training,      ///< It times its own steps, and so takes no flags for timing.
  machine_tuner  ///< It times a benchmark with many settings, and writes a profile.
};

/// A group of flags that a kind's command has beside its options. Plans do not have them.
enum class ExtraFlags : std::uint8_t { none, message_sizes, advice, checkpoints_and_traces };

/// A kind of case. Its command, its entries in plans and its help all come from here.
struct CaseKind {
  std::string_view name;       ///< The command. An id starts with its first word.
  std::string_view operation;  ///< The second word of an id, unless an option gives that.
  std::string_view help;
  std::string_view example;
  CaseRole role = CaseRole::benchmark;
  ExtraFlags extra_flags = ExtraFlags::none;

  // `with_options` fills in these two.
  OptionTable options = {};  ///< Its fields hold the defaults.
  Case (*define)(const CaseKind&, const Arguments&, const JobFacts&) = nullptr;
};

/// Returns the table of all kinds.
const std::vector<CaseKind>& case_kinds();

/// Returns the kind whose command is `name`. Throws `std::invalid_argument` if there is none.
const CaseKind& find_kind(std::string_view name);

/// Returns the id of a case, whose validated options `table` is bound to.
CaseId id_of(const CaseKind& kind, const OptionTable& table, const JobFacts& job);

/// Returns the `params` of a case's report, whose validated options `table` is bound to.
boost::json::object report_params(const OptionTable& table, const Arguments& resolved,
                                  const Case& definition, const JobFacts& job);

/// Validates and names the case that `options` describe. Throws `std::invalid_argument`.
template <class Options>
Case define_from_options(const CaseKind& kind, Options options, const JobFacts& job) {
  Validated<Options> valid = validate(std::move(options), job);
  const OptionTable table = option_table(valid.options);
  Case definition = std::move(valid.definition);
  definition.id_parts = id_of(kind, table, job);
  definition.id = definition.id_parts.text();
  definition.params = report_params(table, valid.resolved, definition, job);
  return definition;
}

/// Parses, validates and names one case of any kind. Throws `std::invalid_argument`.
inline Case define_case(const CaseKind& kind, const Arguments& arguments, const JobFacts& job) {
  return kind.define(kind, arguments, job);
}

/// Completes a row of the table of kinds with the type of its options.
template <class Options>
CaseKind with_options(CaseKind row) {
  static Options defaults;
  row.options = option_table(defaults);
  row.define = [](const CaseKind& kind, const Arguments& arguments, const JobFacts& job) {
    return define_from_options(kind, parse<Options>(arguments), job);
  };
  return row;
}

}  // namespace fusedstep::suite
