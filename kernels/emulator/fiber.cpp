#include <utility>

#include <fusedstep/kernels/emulator/fiber.hpp>

// `swapcontext` makes a system call, which the compiler's own jump does not. But shadow stacks
// cannot follow that one, and clang has it for few processors.
#if defined(__x86_64__) && !defined(__CET__)
#define FUSEDSTEP_QUICK_FIBERS
#endif

namespace fusedstep::detail::emulator {

void Fiber::prepare(void (*entry)()) {
  constexpr std::size_t stack_bytes = 256 << 10;
  stack_ = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  getcontext(&context_);
  context_.uc_stack.ss_sp = stack_.get();
  context_.uc_stack.ss_size = stack_bytes;
  makecontext(&context_, entry, 0);
  is_new_ = true;
}

#ifdef FUSEDSTEP_QUICK_FIBERS
// AddressSanitizer would take a jump for the end of the frames that it leaves.
__attribute__((noinline, no_sanitize_address)) void Fiber::pass_to(Fiber& next) {
  if (__builtin_setjmp(stopped_at_) == 0) next.resume();
}

/// The jump must not be in the function that it returns to.
__attribute__((noinline, no_sanitize_address)) void Fiber::resume() {
  if (std::exchange(is_new_, false)) setcontext(&context_);
  __builtin_longjmp(stopped_at_, 1);
}
#else
void Fiber::pass_to(Fiber& next) { swapcontext(&context_, &next.context_); }
#endif

}  // namespace fusedstep::detail::emulator
