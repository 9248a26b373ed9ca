#pragma once

#include <cstddef>
#include <memory>

#include <ucontext.h>

namespace fusedstep::detail::emulator {

/// A stack, and the place at which its code has stopped.
class Fiber {
 public:
  /// Gives it a stack of its own, on which `entry` starts at its first turn and never returns.
  /// Without this, it stands for the thread's.
  void prepare(void (*entry)());

  /// Stops the caller, which this stands for, until another fiber passes back to it.
  void pass_to(Fiber& next);

 private:
  [[noreturn]] void resume();

  ucontext_t context_{};
  void* stopped_at_[5] = {};
  bool is_new_ = false;
  std::unique_ptr<std::byte[]> stack_;
};

}  // namespace fusedstep::detail::emulator
