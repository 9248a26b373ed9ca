#include <algorithm>
#include <cstdlib>

#include <fusedstep/suite/launch/process.hpp>
#include <fusedstep/suite/launch/slurm.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite::slurm {
namespace {

/// Returns the count in a variable such as "4" or "a100:4", or 0 if it is unset. The counts of a
/// list such as "a100:2,v100:2" are added.
std::int64_t count_in(const char* name) {
  const std::string text = variable(name);
  std::int64_t all = 0;
  for (const std::string_view part : split(text, ","))
    all += std::strtol(std::string(split(part, ":").back()).c_str(), nullptr, 10);
  return all;
}

bool names_mpi_default(std::string_view configuration) {
  return std::ranges::any_of(split(configuration, "\n"), [](std::string_view line) {
    const std::vector<std::string_view> sides = split(line, "=");
    const std::string_view value = trimmed(sides.back());
    return sides.size() == 2 && trimmed(sides[0]) == "MpiDefault" && !value.empty() &&
           value != "none" && value != "(null)";
  });
}

}  // namespace

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool needs_pmix(const std::string& srun) {
  if (!variable("SLURM_MPI_TYPE").empty()) return false;
  constexpr double timeout = 60;
  const std::vector<ProcessResult> ends = run_processes(
      {Command{{"scontrol", "show", "config"}}, Command{{srun, "--mpi=list"}}}, timeout);
  if (names_mpi_default(ends[0].output)) return false;
  // Older versions list the plugins on standard error. An srun that cannot answer, as in a dry run
  // away from the cluster, is taken to have the usual ones.
  return !ends[1].succeeded() ||
         (ends[1].output + ends[1].errors).find("pmix") != std::string::npos;
}

std::vector<std::int64_t> cpus_of_nodes() {
  const std::string granted = variable("SLURM_JOB_CPUS_PER_NODE");  // Such as "72(x2),36".
  std::vector<std::int64_t> nodes;
  if (granted.empty()) return nodes;
  for (const std::string_view part : split(granted, ",")) {
    const std::string text(part);
    const std::size_t times = text.find("(x");
    const std::int64_t count =
        times == std::string::npos ? 1 : std::strtol(text.c_str() + times + 2, nullptr, 10);
    nodes.insert(nodes.end(), std::clamp<std::int64_t>(count, 0, 1 << 20),
                 std::strtol(text.c_str(), nullptr, 10));
  }
  return nodes;
}

std::int64_t tasks_per_node() { return count_in("SLURM_NTASKS_PER_NODE"); }

std::int64_t gpus_per_node() {
  for (const char* name : {"SLURM_GPUS_PER_NODE", "SLURM_GPUS_ON_NODE"}) {
    if (const std::int64_t count = count_in(name); count > 0) return count;
  }
  // The shell of salloc is on none of the job's nodes, and knows only what was asked for.
  const std::int64_t nodes = std::max<std::int64_t>(count_in("SLURM_JOB_NUM_NODES"), 1);
  const std::int64_t tasks =
      std::max(count_in("SLURM_NTASKS"), nodes * std::max<std::int64_t>(tasks_per_node(), 1));
  return std::max(count_in("SLURM_GPUS"), tasks * count_in("SLURM_GPUS_PER_TASK")) / nodes;
}

bool binds_gpus_implicitly() {
  if (!variable("SLURM_GPU_BIND").empty()) return false;
  return !variable("SLURM_GPUS_PER_TASK").empty() || !variable("SLURM_NTASKS_PER_GPU").empty() ||
         variable("SLURM_TRES_PER_TASK").find("gpu") != std::string::npos;
}

const std::set<std::string>& per_task_variables() {
  static const std::set<std::string> names{
      "SLURM_CPUS_PER_GPU", "SLURM_CPUS_PER_TASK",   "SLURM_EXACT",
      "SLURM_GPUS",         "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK",
      "SLURM_GPU_BIND",     "SLURM_NTASKS_PER_GPU",  "SLURM_THREADS_PER_CORE",
      "SLURM_TRES_BIND",    "SLURM_TRES_PER_TASK",   "SRUN_CPUS_PER_TASK"};
  return names;
}

}  // namespace fusedstep::suite::slurm
