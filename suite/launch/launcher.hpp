#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// How a program is started on some ranks.
class Launcher {
 public:
  /// "auto", "none", or a program with any of its own arguments, among which {ranks}, {threads}
  /// and {hosts} stand for a launch's. No shell ever reads it.
  explicit Launcher(const std::string& text);

  bool is_none() const { return words_.empty(); }
  bool is_srun() const;
  /// Throws `std::invalid_argument` if there is no such program.
  void require_found() const;
  /// What comes before the program.
  std::vector<std::string> prefix(int ranks, int threads) const;
  /// The same for so many unbound ranks on each of these hosts, in blocks, whatever else runs
  /// there.
  std::vector<std::string> prefix_on(const std::vector<std::string>& hosts, int ranks_each) const;
  /// How many ranks of so many threads the CPUs of the SLURM job hold, or else those of this
  /// process.
  std::int64_t ranks_at_hand(int threads) const;

 private:
  std::vector<std::string> filled_in(const std::map<std::string, std::string>& values) const;
  void choose_pmix(std::vector<std::string>& words) const;
  bool has_word(std::string_view part) const;

  std::vector<std::string> words_;
};

/// Open MPI counts cores, not CPUs, and would refuse ranks that it is asked for.
void allow_oversubscription();

/// As it could be pasted into a shell.
std::string quoted_command(const std::vector<std::string>& words);

}  // namespace fusedstep::suite
