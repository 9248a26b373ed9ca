#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/cli/advice_flags.hpp>
#include <fusedstep/suite/cli/command_line.hpp>
#include <fusedstep/suite/cli/flags.hpp>
#include <fusedstep/suite/cli/results/request.hpp>
#include <fusedstep/suite/cli/sweep_flags.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;

template <class Number, class Target>
void add_count(CLI::App& app, const std::string& flags, const std::string& help, Target& target,
               Number least, Number most) {
  add_text(app, flags, "N", help, [=, &target](const std::string& text) {
    target = static_cast<Number>(parse_count(text, flags, least, most));
  });
}

template <class Target>
void add_size(CLI::App& app, const std::string& flags, const std::string& help, Target& target) {
  add_text(app, flags, "SIZE", help,
           [=, &target](const std::string& text) { target = parse_size(text, flags); });
}

void add_job_options(CLI::App& app, CommandLine& line) {
  JobOptions& job = line.job;
  add_path(app, "--out", "FILE", "Write the result there as JSON; - for standard output",
           line.run.out);
  add_text(app, "--label", "TEXT", "A remark for the report, which history and the page show",
           [&](const std::string& text) { job.label = text; });
  add_text(app, "--run-id", "TEXT", "Launches that share it are one run of a history",
           [&](const std::string& text) { job.run_id = text; });
  add_count<std::uint64_t>(app, "--seed", "Seed of all random values (default 0)", job.seed, 0,
                           UINT64_MAX);
  add_count(app, "--threads",
            "Threads of each rank (default: OMP_NUM_THREADS, or its share of the CPUs)",
            job.threads, 1, max_threads);
  add_text(app, "--device", "NAME",
           "cpu, gpu, auto (default), or emulated to try a GPU's code slowly. gpu,cpu gives each "
           "host's first rank a GPU",
           [&](const std::string& name) { job.device = folded(name); });
  for (const Knob& knob : knobs()) {
    if (knob.help.empty()) continue;
    const std::string flag = "--" + dashed(knob.name);
    add_text(app, flag, knob.name == "simd" ? "NAME" : "SIZE", knob.help,
             [&, flag](const std::string& text) {
               knob.set(job, results::Node(json::value(text), flag));
               job.pinned.insert(knob.name);
             });
  }
  add_path(app, "--profile", "FILE",
           "Load what tune kernel and tune comm have found. They write it, by default to "
           "fusedstep-profile.json",
           line.profile);
  add_text(
      app, "--timeout", "TIME",
      "How long a rank waits for another before it ends the job (default 600 s; 0 for ever)",
      [&](const std::string& text) { job.timeout = results::parse_duration(text, "--timeout"); });
  app.add_flag("--always-stage", job.always_stage,
               "Take a GPU's bytes through the host even if MPI says that it needs no help");
  add_count(app, "--plant-fault", "Have this rank flip one bit of each result, to try the check",
            job.faulty_rank, 0, INT32_MAX);
}

void add_check_option(CLI::App& app, RunOptions& run) {
  add_count(app, "-c,--check", "Checks of each case before timing (default 1; 0 for none)",
            run.checks, 0, 10'000);
}

void add_watch_options(CLI::App& app, Watch& watch) {
  add_path(app, "--trace", "FILE", "Write each tensor's digest after each step there, for diff",
           watch.trace, "-");
  add_count<std::int64_t>(app, "--monitor-every",
                          "Steps between two lines of progress (default: a twentieth; 0 for none)",
                          watch.monitor_every, 0, INT64_MAX);
  add_count<std::int64_t>(
      app, "--agree-every",
      "Steps between comparisons of the ranks' weights (default 100; 0 for the end only)",
      watch.agree_every, 0, INT64_MAX);
  add_count<std::int64_t>(app, "--fault-step",
                          "Have --plant-fault strike after this step, to try that comparison",
                          watch.fault_step, 0, INT64_MAX);
}

void add_saving_options(CLI::App& app, SavingOptions& saving) {
  CLI::Option* const folder =
      add_path(app, "--checkpoint-dir", "DIR",
               "Save there: at the end, at intervals, and on SIGUSR1 or SIGTERM", saving.folder);
  add_count<std::int64_t>(app, "--checkpoint-every",
                          "Steps between checkpoints (default: an epoch; 0 for none)",
                          saving.every_steps, 0, INT64_MAX);
  add_count<std::int64_t>(app, "--checkpoint-epochs", "Epochs between checkpoints",
                          saving.every_epochs, 0, INT64_MAX);
  add_count(app, "--keep", "Keep the newest so many (default 2; 0 for all)", saving.layout.keep, 0,
            INT32_MAX);
  app.add_flag("--per-rank", saving.layout.per_rank,
               "Give each rank a folder ckpt_<rank>, in place of one shared file");
  app.add_flag("--resume", saving.resume,
               "Go on from the newest whole checkpoint, if there is one");
  for (const char* flag :
       {"--checkpoint-every", "--checkpoint-epochs", "--keep", "--per-rank", "--resume"})
    app.get_option(flag)->needs(folder);
}

void add_slowdown_options(CLI::App& app, RunOptions& run) {
  CLI::Option* const slowdown =
      add_text(app, "--plant-slowdown", "SHARE",
               "Lengthen each timed operation by such as 15%, to try the gate of compare",
               [&](const std::string& text) {
                 run.slowdown.share = results::parse_share(text, "--plant-slowdown");
               });
  app.add_option("--plant-in", run.slowdown.where, "Only in this case")
      ->type_name("ID")
      ->needs(slowdown);
}

void add_timing_options(CLI::App& app, RunOptions& run) {
  constexpr std::int64_t most = 1'000'000'000;
  add_count(app, "--samples", "Timed samples of each case (default 9), or of a tuner's trial (3)",
            run.timing.samples, 1, 10'000);
  add_count<std::int64_t>(app, "-n,--iters",
                          "Operations in a sample (default: about 20 ms of them)",
                          run.timing.iterations, 1, most);
  add_count<std::int64_t>(app, "-w,--warmup-iters,--warmup_iters",
                          "Operations before timing (default 1)", run.timing.warmups, 0, most);
  add_check_option(app, run);
}

void add_advice_options(CLI::App& app, std::optional<results::AdviceRequest>& advice) {
  for (const AdviceFlag& flag : advice_flags(advice)) {
    const auto take = [take = flag.take](const std::vector<std::string>& texts) {
      std::ranges::for_each(texts, take);
    };
    app.add_option_function<std::vector<std::string>>(flag.name, take, flag.help)
        ->type_name(flag.type)
        ->allow_extra_args(false);
  }
}

void add_parameter(CLI::App& app, const Parameter& parameter, json::object& axes) {
  using Type = Parameter::Type;
  const std::string flag = "--" + dashed(parameter.name);
  if (parameter.type == Type::flag) {
    const auto take = [&](std::int64_t votes) {
      axes[parameter.name].emplace_array().emplace_back(votes > 0);
    };
    app.add_flag_function(flag + ",!--no-" + flag.substr(2), take, parameter.help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
    return;
  }
  static const std::map<Type, const char*> type_names{
      {Type::name, "NAME,..."}, {Type::model, "MODEL"}, {Type::count, "N,..."},
      {Type::size, "SIZE,..."}, {Type::real, "NUMBER"}, {Type::list, "LIST"},
      {Type::path, "DIR"},      {Type::words, "TEXT"}};
  const auto take = [&, flag](const std::vector<std::string>& texts) {
    json::array& values = axes[parameter.name].emplace_array();
    for (const std::string& text : texts) {
      values.push_back(read_parameter(parameter.type, results::Node(json::string(text), flag)));
    }
  };
  std::string help = parameter.help;
  if (!parameter.fallback.is_null())
    help += fmt::format(" (default {})", results::plain_text(parameter.fallback));
  const bool is_nccl_type = parameter.name == "dtype" && app.get_name() == "comm";
  CLI::Option* option = app.add_option_function<std::vector<std::string>>(
      is_nccl_type ? "-d,--datatype," + flag : flag, take, help);
  option->type_name(type_names.at(parameter.type))->allow_extra_args(false);
  // A path or a list may hold a comma, and in a real number it may be meant as a decimal point.
  if (parameter.type == Type::name || parameter.type == Type::count || parameter.type == Type::size)
    option->delimiter(',');
}

/// Message sizes as nccl-tests takes them.
struct SizeSweep {
  std::optional<std::int64_t> least, most, step_factor;
  int gpus = 1;

  void add_options(CLI::App& app) {
    add_size(app, "-b,--minbytes", "First message size of a sweep (default 64K)", least);
    add_size(app, "-e,--maxbytes", "Last message size of a sweep (default 64M)", most);
    add_count<std::int64_t>(app, "-f,--stepfactor", "Factor between sizes (default 2)", step_factor,
                            2, 1 << 30);
    add_count(app, "-g,--ngpus", "Devices of each rank: 1", gpus, 1, 1);
  }

  void fill(json::object& axes) const {
    if (axes.contains("bytes")) {
      if (least || most || step_factor) bad_input("give either --bytes, or -b, -e and -f");
      return;
    }
    const std::int64_t factor = step_factor.value_or(2);
    const std::int64_t last = most.value_or(std::max<std::int64_t>(least.value_or(0), 64 << 20));
    std::int64_t bytes = least.value_or(std::min<std::int64_t>(last, 64 << 10));
    if (bytes > last) bad_input("-b is {}, which is more than -e, {}", bytes, last);
    // Sizes vary slowest, so that the codecs of one size stand together.
    json::object ordered;
    json::array& sizes = ordered["bytes"].emplace_array();
    for (sizes.emplace_back(bytes); bytes > 0 && bytes <= last / factor;)
      sizes.emplace_back(bytes *= factor);
    ordered.insert(axes.begin(), axes.end());
    axes = std::move(ordered);
  }
};

CLI::App& add_command(CLI::App& app, std::string_view name, std::string_view help,
                      std::string_view example, CommandLine& line) {
  CLI::App& command = *app.add_subcommand(std::string(split(name, " ").back()), std::string(help));
  command.footer(fmt::format("Example:\n  {}", example));
  command.preparse_callback([&line, name](std::size_t /*left*/) { line.command = name; });
  return command;
}

CLI::App& add_plan_command(CLI::App& app, std::string_view name, std::string_view help,
                           std::string_view example, CommandLine& line) {
  CLI::App& command = add_command(app, name, help, example, line);
  command.add_option(
      "plan", line.subject,
      fmt::format("A plan file, or one of {} (default: the first)", built_in_plan_names()));
  command.add_option("--filter", line.filter,
                     "Only cases whose id contains this regular expression");
  command.add_flag("--list", line.list, "Print the ids of the cases, and run none");
  command.add_flag("--resume", line.run.resume,
                   "Keep the right cases that the report already holds");
  add_timing_options(command, line.run);
  return command;
}

void add_case_commands(CLI::App& app, CommandLine& line, json::object& axes, SizeSweep& sweep) {
  CLI::App* tune = nullptr;
  for (const CaseKind& kind : case_kinds()) {
    const bool is_tuner = kind.name.starts_with("tune ");
    if (is_tuner && tune == nullptr) {
      tune =
          &add_command(app, "tune", "Search for a rate, a batch, or this machine's best settings",
                       "fusedstep tune lr", line);
      tune->require_subcommand(0, 1);
    }
    CLI::App& command =
        add_command(is_tuner ? *tune : app, kind.name, kind.help, kind.example, line);
    for (const Parameter& parameter : kind.parameters) add_parameter(command, parameter, axes);
    if (kind.name == "comm") sweep.add_options(command);
    if (kind.name == "step") add_advice_options(command, line.run.advice);
    if (kind.name == "train") {
      add_saving_options(command, line.saving);
      add_watch_options(command, line.run.watch);
    }
    (kind.trains ? add_check_option : add_timing_options)(command, line.run);
    if (!kind.trains && !is_tuner) add_slowdown_options(command, line.run);
    if (is_tuner) add_job_options(command, line);
  }
}

void add_commands(CLI::App& app, CommandLine& line, json::object& axes, SizeSweep& sizes) {
  add_slowdown_options(
      add_plan_command(app, "run", "The main job: check, time and report a plan's cases",
                       "mpirun -n 2 fusedstep run --out report.json", line),
      line.run);
  add_case_commands(app, line, axes, sizes);
  CLI::App& sweep =
      add_plan_command(app, "sweep", "Launch a plan's cases over ranks and threads",
                       "fusedstep sweep strong_scaling --launches 3 --out strong.json", line);

  add_command(app, "replay", "Run explicit tensors through the real kernels and collectives",
              "fusedstep replay ctest/vectors/optim-adamw.json", line)
      .add_option("case", line.subject, "A replay case, as JSON")
      ->required();

  add_command(app, "verify", "Check this machine against the reference and the published digests",
              "srun --mpi=pmix fusedstep verify", line);

  CLI::App& diff = add_command(app, "diff", "Find where the traces of two trainings part",
                               "fusedstep diff one.trace other.trace", line);
  diff.add_option("first", line.subject, "A file from train --trace")->required();
  diff.add_option("second", line.other, "Another")->required();

  CLI::App& inspect = add_command(app, "inspect", "Describe and check a checkpoint",
                                  "fusedstep inspect checkpoints/step_00000100.h5", line);
  inspect.add_option("file", line.subject, "A checkpoint, or a folder of them")->required();
  inspect.add_flag("--json", line.json, "Print JSON");

  CLI::App& info = add_command(app, "info", "Describe this machine and what this build offers",
                               "fusedstep info", line);
  info.add_flag("--json", line.json, "Print JSON");
  info.add_option("--model", line.subject, "Print this model's names and shapes as JSON instead");

  for (CLI::App* command : app.get_subcommands({})) {
    if (command->get_name() != "tune") add_job_options(*command, line);
  }
  add_sweep_flags(sweep, line.sweep);
  // Only to be listed: these have a parser of their own.
  for (const auto& [name, help, example] : result_commands)
    add_command(app, name, help, example, line);
}

void settle_defaults(CommandLine& line) {
  if (line.run.out == "-") line.run.out = results::standard_output;
  const bool strikes_later = line.run.watch.fault_step.has_value();
  if (strikes_later && !line.job.faulty_rank) bad_input("--fault-step needs --plant-fault");
  if (line.job.faulty_rank && line.run.checks == 0 && !strikes_later)
    bad_input("--plant-fault needs the check that -c 0 turns off");
  if (line.command == "run" || line.command == "sweep") {
    if (line.subject.empty()) line.subject = "quick";
    const SweepOptions& sweep = line.sweep;
    const std::string share =
        sweep.shares > 1 ? fmt::format("-{}-of-{}", sweep.share, sweep.shares) : "";
    if (line.run.out.empty() && !line.list)
      line.run.out =
          fmt::format("fusedstep-{}{}.json", line.command == "run" ? "report" : "sweep", share);
  }
  // These can print their JSON themselves.
  if ((line.command == "info" || line.command == "inspect" || line.command == "replay") &&
      line.run.out == results::standard_output) {
    line.run.out.clear();
    line.json = true;
  }
}

/// Of `app`, which is the program or `tune`.
std::string commands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return fmt::to_string(fmt::join(names, ", "));
}

void require_known_command(const CLI::App& app, const std::vector<std::string>& words,
                           std::size_t at) {
  if (at >= words.size() || words[at].starts_with('-') || app.get_subcommands({}).empty()) return;
  const auto named =
      app.get_subcommands([&](const CLI::App* one) { return one->get_name() == words[at]; });
  if (named.empty())
    detail::refuse_unknown(at == 1 ? "command" : "tuner", words[at], commands_of(app));
  require_known_command(*named[0], words, at + 1);
}

/// The tuners of the machine write a profile, and take many short trials.
void settle_tuner(const CLI::App& command, CommandLine& line) {
  line.run.profile = line.profile.empty() ? "fusedstep-profile.json" : line.profile;
  if (command.count("--samples") == 0) line.run.timing.samples = 3;
}

}  // namespace

CommandLine parse_command_line(int argc, const char* const* argv) {
  CommandLine line;
  line.words.assign(argv, argv + argc);
  json::object axes;
  SizeSweep sweep;
  CLI::App app("Checks and times what follows the backward pass of data-parallel training.",
               "fusedstep");
  app.set_version_flag("--version", fmt::format("fusedstep {}", build::version));
  app.footer(
      "Exit codes: 0 fine, 1 wrong result, 2 bad usage or input, 3 regression, 4 run-time failure, "
      "75 saved and "
      "stopped.");
  app.require_subcommand(0, 1);
  add_commands(app, line, axes, sweep);

  require_known_command(app, line.words, 1);
  line.answer = parse_flags(app, argc, argv, line.command);
  if (!line.answer.empty()) return line;
  if (line.command.empty()) bad_input("give a command: {}; {}", commands_of(app), see_help(""));
  const CLI::App& command = *app.get_subcommands().front();
  if (line.command == "tune")
    bad_input("give a tuner: {}; {}", commands_of(command), see_help("tune"));
  if (line.command == "sweep") collect_passed_flags(command, line.sweep);

  settle_defaults(line);
  if (line.command == "comm") sweep.fill(axes);
  if (line.command == "checkpoint") axes.emplace("op", json::array{"write", "read"});
  fill_codecs(axes, line.run.advice.has_value());
  for (const CaseKind& kind : case_kinds()) {
    if (kind.name != line.command) continue;
    line.entry = PlanEntry{&kind, axes};
    if (kind.writes_profile()) settle_tuner(*command.get_subcommands().front(), line);
  }
  return line;
}

}  // namespace fusedstep::suite
