#include <fusedstep/kernels/core/counters.hpp>
#include <fusedstep/kernels/core/read_overflow_flag.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

struct CountBody {
  CountArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t /*item*/) const {
    if (!wave.leader() || is_set(args.unless)) return;
    for (const CounterChange& change : args.changes) {
      if (change.counter == nullptr) continue;
      *change.counter =
          (change.replaces ? 0 : *change.counter) + static_cast<std::uint64_t>(change.amount);
    }
  }
};

template <class Action>
void with_body(const CountArgs& args, const Action& action) {
  action(CountBody{args});
}

template void run(ThisBackend, const Work&, const CountArgs&);

}  // namespace fusedstep::detail
