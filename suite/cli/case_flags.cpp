#include <algorithm>

#include <fmt/format.h>

#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cli/advice_flags.hpp>
#include <fusedstep/suite/cli/case_flags.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

/// Refuses a number with commas between its digits, since 1,024 would be read as 1 and 24.
void require_no_digit_groups(const std::string& flag, const std::vector<std::string>& texts) {
  for (std::size_t i = 1; i < texts.size(); ++i) {
    const std::string& text = texts[i];
    if (text.starts_with('0') && std::min(text.find_first_not_of("0123456789"), text.size()) == 3) {
      bad_input("{}: commas separate values, so write {}{} for {},{}", flag, texts[i - 1], text,
                texts[i - 1], text);
    }
  }
}

/// Returns what `--help` shows for a value.
const char* placeholder_of(OptionType type) {
  switch (type) {
    case OptionType::count:
    case OptionType::count_or_ranks:
      return "N,...";
    case OptionType::size:
      return "SIZE,...";
    case OptionType::real:
      return "NUMBER";
    case OptionType::name:
      return "NAME,...";
    case OptionType::list:
      return "LIST";
    case OptionType::model:
      return "MODEL";
    case OptionType::input_folder:
    case OptionType::output_folder:
      return "DIR";
    case OptionType::flag:
    case OptionType::words:
      break;
  }
  return "TEXT";
}

/// Adds the flag of an option. If it is given, its values become an axis.
void add_option_flag(CLI::App& app, const Option& option, Axes& axes) {
  const OptionType type = option.field.type;
  const std::string flag = "--" + dashed(option.name);
  if (type == OptionType::flag) {
    const auto take = [&](std::int64_t votes) { axes.push_back({option.name, {votes > 0}}); };
    app.add_flag_function(flag + ",!--no-" + flag.substr(2), take, option.help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->check(CLI::TypeValidator<bool>(""));
    return;
  }
  const bool is_number =
      type == OptionType::count || type == OptionType::count_or_ranks || type == OptionType::size;
  const auto take = [&, type, flag, is_number](const std::vector<std::string>& texts) {
    if (is_number) require_no_digit_groups(flag, texts);
    Axis& axis = axes.emplace_back(Axis{option.name, {}});
    axis.values.reserve(texts.size());
    for (const std::string& text : texts)
      axis.values.push_back(read_value(type, results::Node(boost::json::string(text), flag)));
  };
  std::string help = option.help;
  if (const auto fallback = option.field.get();
      fallback && help.find("(default") == std::string::npos)
    help += fmt::format(" (default {})", text_of(*fallback));
  const std::string flags =
      option.aliases.empty() ? flag : fmt::format("{},{}", option.aliases, flag);
  CLI::Option* const added = app.add_option_function<std::vector<std::string>>(flags, take, help);
  added->type_name(placeholder_of(type))->allow_extra_args(false);
  // A path or a list may hold a comma, and in a real number it may be meant as a decimal point.
  if (type == OptionType::name || is_number) added->delimiter(',');
}

/// Makes the sizes of -b, -e and -f the first axis, so that the codecs of one size stand together.
void add_message_size_axis(const MessageSizes& sizes, Axes& axes) {
  if (find_axis(axes, bytes_option_name) != nullptr) {
    if (sizes.least || sizes.most || sizes.step_factor)
      bad_input("give either --bytes, or -b, -e and -f");
    return;
  }
  const std::int64_t factor = sizes.step_factor.value_or(2);
  const std::int64_t last =
      sizes.most.value_or(std::max<std::int64_t>(sizes.least.value_or(0), 64 << 20));
  std::int64_t bytes = sizes.least.value_or(std::min<std::int64_t>(last, 64 << 10));
  if (bytes > last) bad_input("-b is {}, which is more than -e, {}", bytes, last);
  Axis axis{bytes_option_name, {bytes}};
  while (bytes > 0 && bytes <= last / factor) axis.values.emplace_back(bytes *= factor);
  axes.insert(axes.begin(), std::move(axis));
}

/// Gives `tune kernel` and `tune comm` their default profile, and fewer samples than a benchmark
/// has, since they take many trials.
void apply_machine_tuner_defaults(const CLI::App& command, CommandLine& line) {
  line.run.profile = line.profile.empty() ? "fusedstep-profile.json" : line.profile;
  line.run.keep_earlier_profile = line.profile.empty();
  if (command.count("--samples") == 0) line.run.timing.samples = default_trial_samples;
}

}  // namespace

void add_case_flags(CLI::App& command, const CaseKind& kind, CommandLine& line) {
  for (const Option& option : kind.options) add_option_flag(command, option, line.entry.axes);
  // A sweep of a built-in plan gives this hidden flag to its launches.
  command.add_flag("--may-skip", line.may_skip)->group("");
  switch (kind.extra_flags) {
    case ExtraFlags::message_sizes:
      add_message_size_options(command, line.message_sizes);
      break;
    case ExtraFlags::advice:
      add_advice_options(command, line.run.advice);
      break;
    case ExtraFlags::checkpoints_and_traces:
      add_saving_options(command, line.saving);
      add_path(command, "--save-weights", "FILE",
               "Write the final weights there as safetensors, which PyTorch loads",
               line.run.weights, "-");
      add_trace_options(command, line.run.tracing);
      break;
    case ExtraFlags::none:
      break;
  }
  (kind.role == CaseRole::training ? add_check_option : add_timing_options)(command, line.run);
  if (kind.role == CaseRole::benchmark) add_slowdown_options(command, line.run);
  add_google_benchmark_options(command, line);
  add_job_options(command, line);
}

void apply_case_defaults(const CLI::App& command, const CaseKind& kind, CommandLine& line) {
  line.entry.kind = &kind;
  Axes& axes = line.entry.axes;
  for (const Option& option : kind.options) {
    if (!option.command_values.empty() && find_axis(axes, option.name) == nullptr)
      axes.push_back({option.name, option.command_values});
  }
  if (kind.extra_flags == ExtraFlags::message_sizes)
    add_message_size_axis(line.message_sizes, axes);
  if (kind.extra_flags == ExtraFlags::advice) apply_advice_defaults(line.run, axes);
  line.has_seed = command.count("--seed") > 0;
  if (kind.extra_flags == ExtraFlags::checkpoints_and_traces) {
    line.saving.has_keep = command.count("--keep") > 0;
    line.saving.has_per_rank = command.count("--per-rank") > 0;
    line.saving.has_layout = command.count("--checkpoint-layout") > 0;
  }
  if (kind.role == CaseRole::machine_tuner) apply_machine_tuner_defaults(command, line);
}

}  // namespace fusedstep::suite
