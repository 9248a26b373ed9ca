#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/launch/process.hpp>

namespace fusedstep::suite {

/// How a program is started on some ranks.
class Launcher {
 public:
  /// "auto", "none", or a program with any of its own arguments, among which {ranks}, {threads}
  /// and {hosts} stand for a launch's. Quotes work as in a shell, but no shell ever reads the text.
  explicit Launcher(const std::string& text);

  bool is_none() const { return words_.empty(); }
  bool is_srun() const;
  /// Throws `std::invalid_argument` if there is no such program.
  void require_found() const;

  /// The launcher's own words, and srun's MPI plugin where the site leaves that open.
  std::vector<std::string> own_words() const;
  /// A command that lacks only the program. With srun it takes the fewest nodes that hold the
  /// ranks, each of which needs a GPU of its own if `on_gpus`.
  Command prefix(int ranks, int threads, bool on_gpus) const;
  /// The same for so many unbound ranks on each of these hosts, in blocks, with all of the job's
  /// CPUs and GPUs there and whatever else runs there.
  Command prefix_on(const std::vector<std::string>& hosts, int ranks_each) const;
  /// How many ranks of so many threads the CPUs of the SLURM job hold, or else those of this
  /// process.
  std::int64_t ranks_at_hand(int threads) const;

  /// As `ProcessEnd::explain`, but without any secret of the launcher's that the launch has echoed.
  std::string explain(ProcessEnd end, double timeout, std::string_view otherwise) const;

 private:
  std::vector<std::string> filled_in(const std::map<std::string, std::string>& values) const;
  void add_mpi_plugin(std::vector<std::string>& words) const;
  void add_gpus_per_node(std::vector<std::string>& words) const;
  void add_step_resources(Command& command, int ranks, int threads, bool on_gpus) const;
  /// How many ranks of so many threads the CPUs of each node of the SLURM job hold.
  std::vector<std::int64_t> ranks_by_node(int threads) const;
  /// Whether one of the arguments contains this text.
  bool has_word(std::string_view part) const;
  /// Whether one of the arguments starts with one of these.
  bool has_flag(std::initializer_list<std::string_view> starts) const;

  std::vector<std::string> words_;
  mutable std::optional<bool> needs_pmix_;  ///< SLURM is asked once, and only when it matters.
};

/// Open MPI counts cores, not CPUs, and would refuse ranks that it is asked for.
void allow_oversubscription();

}  // namespace fusedstep::suite
