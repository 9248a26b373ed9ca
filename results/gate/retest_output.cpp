#include <array>

#include <fmt/core.h>

#include <fusedstep/results/gate/retest_output.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// Returns each case with this cause, and the change that matters for that cause.
std::vector<std::string> cases_with_cause(const Comparison& comparison, Retest::Cause cause) {
  std::vector<std::string> names;
  for (const CaseComparison& compared : comparison.cases) {
    if (!compared.retest || compared.retest->cause != cause ||
        compared.outcome == GateOutcome::changed_bits)
      continue;
    const Retest& retest = *compared.retest;
    const double ratio = cause == Retest::Cause::machine ? retest.machine_ratio : retest.ratio;
    names.push_back(retest.rounds == 0 || cause == Retest::Cause::noise
                        ? compared.name
                        : fmt::format("{} ({})", compared.name, format_change(ratio)));
  }
  return names;
}

}  // namespace

std::string_view to_string(Retest::Cause cause) {
  constexpr std::array<std::string_view, 4> names{"code", "machine", "noise", "undecided"};
  return names.at(static_cast<std::size_t>(cause));
}

std::string retest_note(const Retest& retest) {
  std::string note = fmt::format("{}: ", to_string(retest.cause));
  if (retest.rounds == 0) return note + "the budget allowed no launches in turns";
  if (retest.cause == Retest::Cause::machine)
    note += fmt::format("both programs take {}, and ", format_change(retest.machine_ratio));
  if (retest.identical) return note + "tonight's program and flags are the baseline's";
  note += fmt::format("{} against the kept program in {}", format_change(retest.ratio),
                      pluralize(retest.rounds, "round"));
  if (retest.relative_to != RelativeTo::none)
    note += fmt::format(", relative to the {}", to_string(retest.relative_to));
  return note;
}

std::vector<std::string> retest_sentences(const Comparison& comparison) {
  using Cause = Retest::Cause;
  std::vector<std::string> sentences;
  const auto add = [&](Cause cause, std::string_view finding, std::string_view meaning) {
    const std::vector<std::string> names = cases_with_cause(comparison, cause);
    if (names.empty()) return;
    sentences.push_back(fmt::format("{} in {}: {}. {}", finding, pluralize(names.size(), "case"),
                                    join_truncated(names), meaning));
  };
  add(Cause::code, "It was the code",
      "Launched in turns, tonight's program is slower than the one that made the baseline.");
  add(Cause::machine, "It was the machine",
      fmt::format("Launched in turns, the old and the new program are both slower than the "
                  "baseline was. That fails beyond +{:.4g}% (--machine-threshold).",
                  100 * comparison.options.machine_threshold));
  add(Cause::undecided, "The question is undecided",
      "The budget ended before the launches in turns settled it, so a slowdown is not ruled out. "
      "Such a case fails if the evidence so far is against it.");
  add(Cause::noise, "It was noise",
      "Launched in turns, tonight's program is no slower than the one that made the baseline.");
  sentences.insert(sentences.end(), comparison.remarks.begin(), comparison.remarks.end());
  return sentences;
}

json::object to_json(const Retest& retest) {
  json::object out{{"cause", to_string(retest.cause)},
                   {"rounds", retest.rounds},
                   {"identical", retest.identical}};
  if (retest.rounds == 0) return out;
  out["relative_to"] = to_string(retest.relative_to);
  out["change"] = retest.ratio - 1;
  out["interval"] = json::array{retest.low - 1, retest.high - 1};
  if (retest.cause == Retest::Cause::machine) out["machine_change"] = retest.machine_ratio - 1;
  return out;
}

}  // namespace fusedstep::results
