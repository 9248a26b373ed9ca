#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/launch/process.hpp>

namespace fusedstep::suite {

/// Builds the command lines that start a program on several ranks, with mpirun, srun or a site's
/// own launcher.
class Launcher {
 public:
  /// `text` is the value of --launcher: "auto", "none", or a program with its arguments. In those,
  /// {ranks}, {threads} and {hosts} are replaced for each launch. Quotes work as in a shell, but no
  /// shell ever reads the text.
  explicit Launcher(const std::string& text);

  bool is_none() const { return words_.empty(); }
  bool is_srun() const;
  /// Throws `std::invalid_argument` if there is no such program.
  void require_found() const;

  /// Returns the launcher's program and arguments, with --mpi=pmix for srun if the site has no
  /// default plugin, and --gpu-bind=none if srun would otherwise hide GPUs.
  std::vector<std::string> command_line() const;
  /// Returns the start of a command for `ranks` ranks of `threads` threads, to which the caller
  /// appends the program. With srun it uses the fewest nodes that hold the ranks. If `on_gpus`,
  /// each rank needs its own GPU.
  Command prefix(int ranks, int threads, bool on_gpus) const;
  /// Returns the start of a command for `ranks_each` consecutive ranks on each of `hosts`. The
  /// ranks are not bound, may use all of the job's CPUs and GPUs on their host, and may overlap
  /// other job steps.
  Command prefix_on(const std::vector<std::string>& hosts, int ranks_each) const;
  /// Returns how many ranks of `threads` threads fit on the CPUs of the SLURM job, or outside a job
  /// on those of this process.
  std::int64_t available_ranks(int threads) const;

  /// Returns `ProcessResult::explain`, with *** for each secret argument of the launcher that the
  /// launch has echoed.
  std::string explain(ProcessResult end, double timeout, std::string_view otherwise) const;

 private:
  /// Returns the launcher's words with these placeholders replaced.
  std::vector<std::string> substituted(const std::map<std::string, std::string>& values) const;
  void add_mpi_plugin(std::vector<std::string>& words) const;
  /// Lets the ranks of a node see each other's GPUs, which NCCL and a CUDA-aware MPI need.
  void add_gpu_binding(std::vector<std::string>& words) const;
  void add_gpus_per_node(std::vector<std::string>& words) const;
  void add_step_resources(Command& command, int ranks, int threads, bool on_gpus) const;
  /// Returns how many ranks of `threads` threads fit on each node of the SLURM job.
  std::vector<std::int64_t> ranks_by_node(int threads) const;
  /// Whether one of the arguments contains this text.
  bool has_word(std::string_view part) const;
  /// Whether one of the arguments starts with one of these.
  bool has_flag(std::initializer_list<std::string_view> starts) const;

  std::vector<std::string> words_;
  mutable std::optional<bool> needs_pmix_;  ///< SLURM is asked once, and only when it matters.
};

/// Sets the variables that let Open MPI start more ranks than a host has cores, unless the user has
/// set them. By default it does not count hardware threads.
void allow_oversubscription();

}  // namespace fusedstep::suite
