#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/accept_flags.hpp>
#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

constexpr double default_accept_timeout = 300;

}  // namespace

void add_accept_flags(CLI::App& command, CommandLine& line) {
  add_job_options(command, line);
  AcceptOptions& accept = line.accept;
  command.remove_option(command.get_option("--profile"));
  command.get_option("--timeout")
      ->description(
          fmt::format("What does not answer in this time is silent (default {} s; 0 for never)",
                      default_accept_timeout));
  command.get_option("--threads")
      ->description("Of each socket (default: one for each of its cores)");
  command.get_option("--plant-fault")
      ->description("Have this host, from 0, or this rank's flip one bit of each result");
  add_text(command, "--duration", "TIME", "Go on checking results for so long, such as 8h",
           [&](const std::string& text) {
             accept.duration = results::parse_duration(text, "--duration");
           });
  add_path(command, "--floors", "FILE", "The least that each socket, GPU and link must reach",
           accept.floors);
  add_text(command, "--tolerance", "SHARE",
           "How far below the fleet's median is still fine (default 25%)",
           [&](const std::string& text) {
             accept.tolerance = results::parse_share(text, "--tolerance");
             if (accept.tolerance <= 0 || accept.tolerance > 1)
               results::bad_input("--tolerance: '{}' is not above 0 and up to 100%", text);
           });
  add_text(command, "--hosts", "LIST",
           "Such as node[01-64] (default: the SLURM job's, or else this one)",
           [&](const std::string& text) {
             if (text.empty()) results::bad_input("--hosts is empty");
             accept.hosts = text;
           });
  add_text(
      command, "--launcher", "WORDS",
      "srun or mpirun, with any flags of its own, and perhaps {hosts} and {ranks}. Default: "
      "srun in a SLURM job, else mpirun",
      [&](const std::string& text) { accept.launcher = text; }, Repeated::last_wins);
  add_text(command, "--rounds", "N|all",
           "Of exchanges (default: every pair of up to 8 hosts, else log2 of the hosts)",
           [&](const std::string& text) {
             accept.rounds = normalized_name(text) == "all"
                                 ? INT32_MAX
                                 : static_cast<int>(parse_count(text, "--rounds", 0, INT32_MAX));
           });
  add_text(command, "--model", "MODEL",
           fmt::format("That the kernels are timed on (default {})", accept.model),
           [&](const std::string& text) { accept.model = text; });
  add_text(command, "--bytes", "SIZE",
           fmt::format("Of an exchange's message (default {}M)", accept.bytes >> 20),
           [&](const std::string& text) {
             accept.bytes = parse_size(text, "--bytes") / 8 * 8;
             if (accept.bytes < 8 || accept.bytes > 1 << 30)
               results::bad_input("--bytes: '{}' is not from 8 to 1G", text);
           });
  add_text(command, "--samples", "N",
           fmt::format("Timed samples of each kernel (default {})", line.run.timing.samples),
           [&](const std::string& text) {
             line.run.timing.samples = static_cast<int>(parse_count(text, "--samples", 1, 10'000));
           });
  add_slowdown_options(command, line.run);
  command.get_option("--plant-slowdown")->description("Lengthen each timed kernel by such as 50%");
  command.get_option("--plant-in")->description("Only on this host")->type_name("HOST");
}

void apply_accept_defaults(const CLI::App& command, CommandLine& line) {
  if (line.run.out.empty()) line.run.out = "fusedstep-accept.json";
  if (command.count("--timeout") == 0) line.job.timeout = default_accept_timeout;
}

}  // namespace fusedstep::suite
