#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

// Queries SLURM about the site, and about the job that this process runs in.
namespace fusedstep::suite::slurm {

/// The value of one of the job's variables. It is empty if the variable is not set.
std::string variable(const char* name);

/// Whether srun should be given --mpi=pmix: neither the user nor the site has chosen a plugin, and
/// srun has that one. This asks scontrol and srun.
bool needs_pmix(const std::string& srun);

/// The number of CPUs that the job has on each of its nodes. Empty outside a job.
std::vector<std::int64_t> cpus_of_nodes();

/// The most tasks that srun will put on a node, or 0 if the job sets no limit.
std::int64_t tasks_per_node();

/// The number of GPUs that the job has on each node, or 0.
std::int64_t gpus_per_node();

/// Whether srun would confine each task to its own GPUs, although the user has chosen no binding.
bool binds_gpus_implicitly();

/// The variables by which srun would confine a step to the CPUs and GPUs of the job's tasks.
const std::set<std::string>& per_task_variables();

}  // namespace fusedstep::suite::slurm
