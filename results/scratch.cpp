#include <array>
#include <atomic>
#include <csignal>
#include <string_view>

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/results/scratch.hpp>

namespace fusedstep::results {
namespace {

/// The signals with which a user, a launcher or a batch system ends a process.
constexpr std::array ending_signals{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                    SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM};

std::list<std::string> scratch_paths;
std::atomic_flag scratch_paths_in_use;
/// The process that made the paths. A child has a copy of the list between fork and exec, and must
/// not remove them.
std::atomic<pid_t> scratch_owner = 0;

/// Locks the list with a spin lock. Signals are blocked meanwhile, since their handler takes the
/// same lock.
class ScratchLock {
 public:
  ScratchLock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual_);
    while (scratch_paths_in_use.test_and_set()) {
    }
  }
  ~ScratchLock() {
    scratch_paths_in_use.clear();
    pthread_sigmask(SIG_SETMASK, &usual_, nullptr);
  }
  ScratchLock(const ScratchLock&) = delete;
  ScratchLock& operator=(const ScratchLock&) = delete;

 private:
  sigset_t usual_{};
};

/// Removes a file or folder recursively. `std::filesystem::remove_all` allocates, so a signal
/// handler cannot call it.
void remove_tree(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  // Other ranks may still be adding files.
  for (int pass = 0; pass < 4 && unlinkat(parent, name, AT_REMOVEDIR) != 0; ++pass) {
    lseek(folder, 0, SEEK_SET);
    alignas(dirent64) std::array<char, 2048> entries{};
    for (ssize_t bytes = 0; (bytes = getdents64(folder, entries.data(), entries.size())) > 0;) {
      for (ssize_t at = 0; at < bytes;) {
        const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + at);
        const std::string_view child = entry->d_name;
        if (child != "." && child != "..") remove_tree(folder, entry->d_name);
        at += entry->d_reclen;
      }
    }
  }
  close(folder);
}

void remove_scratch_and_end(int signal) {
  remove_scratch_paths();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
}

/// Installs the clean-up handler for each of those signals that still has its default action.
void catch_ending_signals() {
  for (const int signal : ending_signals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_scratch_and_end;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

ScratchPath::ScratchPath(const std::string& path) {
  std::list<std::string> node{path};
  entry_ = node.begin();
  const ScratchLock lock;
  scratch_paths.splice(scratch_paths.end(), node);
  scratch_owner = getpid();
  catch_ending_signals();
}

ScratchPath::~ScratchPath() {
  remove_tree(AT_FDCWD, entry_->c_str());
  std::list<std::string> node;
  const ScratchLock lock;
  node.splice(node.end(), scratch_paths, entry_);
}

void remove_scratch_paths() {
  if (scratch_owner != getpid()) return;
  const ScratchLock lock;
  for (const std::string& path : scratch_paths) remove_tree(AT_FDCWD, path.c_str());
}

}  // namespace fusedstep::results
