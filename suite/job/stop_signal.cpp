#include <atomic>
#include <csignal>

#include <fusedstep/suite/job/stop_signal.hpp>

namespace fusedstep::suite {
namespace {

std::atomic<bool> signalled = false;
static_assert(decltype(signalled)::is_always_lock_free);

}  // namespace

void catch_stop_signals(bool and_interrupt) {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { signalled = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGUSR1, SIGTERM}) sigaction(number, &action, nullptr);
  if (and_interrupt) sigaction(SIGINT, &action, nullptr);
}

bool stop_was_signalled() { return signalled; }

}  // namespace fusedstep::suite
