#include <fmt/core.h>
#include <unistd.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/bench/progress.hpp>

namespace fusedstep::suite {

void show_progress(std::size_t done, std::size_t total, const std::string& what) {
  constexpr std::size_t width = 20;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (terminal) results::print_to_stderr("\r\033[K");
  if (what.empty()) return;
  const std::string name = results::printable(what);
  const std::string bar(width * done / total, '#');
  results::print_to_stderr(terminal ? fmt::format("[{:<{}}] {:.55}", bar, width, name)
                                    : fmt::format("[{}/{}] {}\n", done + 1, total, name));
}

}  // namespace fusedstep::suite
