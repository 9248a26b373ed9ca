#include <fusedstep/suite/cli/flag_groups.hpp>
#include <fusedstep/suite/cli/reproduce_flags.hpp>
#include <fusedstep/suite/flags.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// Adds a flag that takes one path each time that it is given.
void add_path_list(CLI::App& command, const char* flags, const char* help,
                   std::vector<std::string>& paths) {
  const auto take = [flags, &paths](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) paths.push_back(checked_path(flags, text));
    return true;
  };
  command.add_option(flags, CLI::callback_t(take), help)
      ->type_name("PATH")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace

void add_reproduce_flags(CLI::App& command, CommandLine& line) {
  command
      .add_option("file", line.subject,
                  "A report, a baseline, a checkpoint, or a folder for its newest checkpoint")
      ->required();
  add_path_list(command, "--data",
                "Where a data set now lies; give it once for each. For the outcome of a replay, "
                "its case",
                line.reproduce.data);
  add_path_list(command, "--model,--grads",
                "Where a model or a folder of gradients now lies; give it once for each",
                line.reproduce.models);
  command.add_option("--filter", line.filter,
                     "Only cases whose id in the file contains this regular expression");
  command.add_flag("--list", line.list, "Print the ids of the file's cases, and run none");
  add_text(command, "--transport", "NAME",
           "auto (default), mpi, shm or nccl, whichever the file had",
           [&job = line.job](const std::string& name) {
             job.transport = known_transport(normalized_name(name));
             job.fixed_knobs.insert("transport");
           });
  add_job_options(command, line);
  command.get_option("--seed")->description("Only for a file that records no seed (default 0)");
}

void apply_reproduce_defaults(const CLI::App& command, CommandLine& line) {
  if (command.count("--seed") > 0) line.reproduce.seed = line.job.seed;
}

}  // namespace fusedstep::suite
