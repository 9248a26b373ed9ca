#include <fmt/format.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/checkpoint/layout_names.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

template <class Number, class Target>
void add_count(CLI::App& app, const std::string& flags, const std::string& help, Target& target,
               Number least, Number most, Repeated repeated = Repeated::refused) {
  const auto take = [=, &target](const std::string& text) {
    target = static_cast<Number>(parse_count(text, flags, least, most));
  };
  add_text(app, flags, "N", help, take, repeated);
}

template <class Target>
void add_size(CLI::App& app, const std::string& flags, const std::string& help, Target& target) {
  add_text(app, flags, "SIZE", help,
           [=, &target](const std::string& text) { target = parse_size(text, flags); });
}

}  // namespace

void add_job_options(CLI::App& app, CommandLine& line) {
  JobOptions& job = line.job;
  add_path(app, "--out", "FILE", "Write the result there as JSON; - for standard output",
           line.run.out, "--", Repeated::last_wins);
  add_text(app, "--label", "TEXT", "A remark for the report, which history and the page show",
           [&](const std::string& text) { job.label = text; });
  add_text(app, "--run-id", "TEXT", "Launches that share it are one run of a history",
           [&](const std::string& text) { job.run_id = text; });
  add_count<std::uint64_t>(app, "--seed",
                           fmt::format("Seed of all random values (default {})", job.seed),
                           job.seed, 0, UINT64_MAX);
  add_count(app, "--threads",
            "Threads of each rank (default: OMP_NUM_THREADS, or its share of the CPUs)",
            job.threads, 1, max_threads);
  add_text(app, "--device", "NAME",
           "cpu, gpu, auto (default) for a GPU if one works, or emulated to try a GPU's code "
           "slowly. gpu,cpu gives each "
           "host's first rank a GPU",
           [&](const std::string& name) { job.device = normalized_name(name); });
  add_text(app, "--kernel-launcher", "NAME",
           "kokkos, plain (OpenMP's threads or a CUDA stream), or auto (default) for Kokkos where "
           "it has a back end for the device",
           [&](const std::string& name) {
             job.kernel_launcher = normalized_name(name);
             BuiltLaunchers::of_this_build().parse(job.kernel_launcher);
           });
  for (const Knob& knob : knobs()) {
    if (knob.help.empty()) continue;
    const std::string flag = knob.flag();
    const bool takes_name = knob.name == "simd" || knob.name == "streaming_stores";
    add_text(app, flag, takes_name ? "NAME" : "SIZE", knob.help,
             [&, flag](const std::string& text) {
               knob.set(job, results::Node(boost::json::value(text), flag));
               job.fixed_knobs.insert(knob.name);
             });
  }
  add_path(app, "--profile", "FILE",
           "Load what tune kernel and tune comm have found. They write it, by default to "
           "fusedstep-profile.json",
           line.profile);
  add_text(
      app, "--timeout", "TIME",
      fmt::format(
          "How long a rank waits for another before it ends the job (default {} s; 0 for ever)",
          job.timeout),
      [&](const std::string& text) { job.timeout = results::parse_duration(text, "--timeout"); },
      Repeated::last_wins);
  app.add_flag("--always-stage", job.always_stage,
               "Take a GPU's bytes through the host even if MPI says that it needs no help");
  add_count(app, "--plant-fault", "Have this rank flip one bit of each result, to try the check",
            job.faulty_rank, 0, INT32_MAX);
}

void add_check_option(CLI::App& app, RunOptions& run) {
  add_count(app, "-c,--check",
            fmt::format("Checks of each case before timing (default {}; 0 for none)", run.checks),
            run.checks, 0, 10'000, Repeated::last_wins);
}

void add_trace_options(CLI::App& app, TraceOptions& tracing) {
  add_path(app, "--trace", "FILE", "Write each tensor's digest after each step there, for diff",
           tracing.trace, "-");
  add_count<std::int64_t>(app, "--monitor-every",
                          "Steps between two lines of progress (default: a twentieth; 0 for none)",
                          tracing.monitor_every, 0, INT64_MAX);
  add_count<std::int64_t>(
      app, "--agree-every",
      fmt::format(
          "Steps between comparisons of the ranks' weights (default {}; 0 for the end only)",
          tracing.agree_every),
      tracing.agree_every, 0, INT64_MAX);
  add_count<std::int64_t>(app, "--fault-step",
                          "Have --plant-fault strike after this step, to try that comparison",
                          tracing.fault_step, 0, INT64_MAX);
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
  add_count(app, "--keep",
            fmt::format("Keep the newest so many (default {}; 0 for all)", saving.files.keep),
            saving.files.keep, 0, INT32_MAX);
  app.add_flag("--per-rank,!--no-per-rank", saving.files.per_rank,
               "Give each rank a folder ckpt_<rank>, in place of one shared file");
  add_text(app, "--checkpoint-layout", "NAME",
           "auto (default), plain (a dataset for each array) or packed (one for all)",
           [&](const std::string& text) {
             const std::string name = normalized_name(text);
             saving.files.layout =
                 detail::find_named(checkpoint::layout_names, name, "checkpoint layout").value;
           });
  app.add_flag(
      "--resume", saving.resume,
      "Go on from the newest whole checkpoint, if there is one, with the flags that it holds");
  for (const char* flag : {"--checkpoint-every", "--checkpoint-epochs", "--keep", "--per-rank",
                           "--checkpoint-layout", "--resume"})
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

void add_google_benchmark_options(CLI::App& app, CommandLine& line) {
  CLI::Option* const filter = add_text(
      app, "--benchmark_filter", "REGEX",
      "Only cases whose id matches, or with a leading -, does not; as in Google Benchmark",
      [&](const std::string& text) {
        // After an empty `--benchmark_filter=`, the parser takes the next flag for the pattern.
        if (text.starts_with("--"))
          results::bad_input("--benchmark_filter needs a regular expression, not '{}'", text);
        line.benchmark_filter = text;
      });
  // A checkpoint is of one training, whose id may depend on what it has stored.
  if (CLI::Option* const folder = app.get_option_no_throw("--checkpoint-dir"))
    filter->excludes(folder);
  app.add_flag("--benchmark_list_tests", line.list, "Print the ids of the cases, and run none");
  add_path(app, "--benchmark_out", "FILE",
           "Also write Google Benchmark's JSON there, for compare.py", line.run.benchmark_out, "-");
  add_text(app, "--benchmark_out_format", "NAME", "The format of that file: json",
           [](const std::string& name) {
             if (normalized_name(name) != "json") {
               results::bad_input(
                   "--benchmark_out_format is '{}', but only json is written; for CSV, see export",
                   name);
             }
           });
}

void add_timing_options(CLI::App& app, RunOptions& run) {
  constexpr std::int64_t most = 1'000'000'000;
  add_count(app, "--samples",
            fmt::format("Timed samples of each case (default {}), or of a tuner's trial ({})",
                        run.timing.samples, default_trial_samples),
            run.timing.samples, 1, 10'000, Repeated::last_wins);
  add_count<std::int64_t>(app, "-n,--iters",
                          "Operations in a sample (default: about 20 ms of them)",
                          run.timing.iterations, 1, most, Repeated::last_wins);
  add_count<std::int64_t>(app, "-w,--warmup-iters,--warmup_iters",
                          fmt::format("Operations before timing (default {})", run.timing.warmups),
                          run.timing.warmups, 0, most, Repeated::last_wins);
  add_check_option(app, run);
}

void add_message_size_options(CLI::App& app, MessageSizes& sizes) {
  add_size(app, "-b,--minbytes", "First message size of a sweep (default 64K)", sizes.least);
  add_size(app, "-e,--maxbytes", "Last message size of a sweep (default 64M)", sizes.most);
  add_count<std::int64_t>(app, "-f,--stepfactor", "Factor between sizes (default 2)",
                          sizes.step_factor, 2, 1 << 30);
  add_count(app, "-g,--ngpus", "Devices of each rank: 1", sizes.gpus, 1, 1);
}

void add_plan_options(CLI::App& app, CommandLine& line, const char* resume_help) {
  app.add_option(
      "plan", line.subject,
      fmt::format("A plan file, or one of {} (default: the first)", built_in_plan_names()));
  app.add_option("--filter", line.filter, "Only cases whose id contains this regular expression");
  app.add_flag("--list", line.list, "Print the ids of the cases, and run none");
  app.add_flag("--resume", line.run.resume, resume_help);
  add_timing_options(app, line.run);
}

void apply_plan_defaults(CommandLine& line, const std::string& default_out) {
  if (line.subject.empty()) line.subject = "quick";
  if (line.run.out.empty() && !line.list) line.run.out = default_out;
}

}  // namespace fusedstep::suite
