#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// How a program is started on some ranks.
class Launcher {
 public:
  /// "auto", "none", or a program with any of its own arguments, among which {ranks} and {threads}
  /// stand for a point's. No shell ever reads it.
  explicit Launcher(const std::string& text);

  bool is_none() const { return words_.empty(); }
  /// Throws `std::invalid_argument` if there is no such program.
  void require_found() const;
  /// What comes before the program.
  std::vector<std::string> prefix(int ranks, int threads) const;

 private:
  bool has_word(std::string_view part) const;

  std::vector<std::string> words_;
};

/// How many ranks of so many threads the CPUs of the SLURM job hold, or else those of this process.
std::int64_t ranks_at_hand(int threads);

/// As it could be pasted into a shell.
std::string quoted_command(const std::vector<std::string>& words);

}  // namespace fusedstep::suite
