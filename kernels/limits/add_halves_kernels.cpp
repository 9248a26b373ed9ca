#include <fusedstep/kernels/core/stored.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/limits/add_halves.hpp>

namespace fusedstep::detail {

template <DataType Type>
struct AddHalvesBody {
  AddHalvesArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t /*item*/) const {
    each_span(args.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
      const Stored<Type> term(args.term, first);
      const Stored<Type> sum(args.sum, first);
      wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        sum.store(pack, term.load(pack) + sum.load(pack));
      });
    });
  }
};

template <class Action>
void with_body(const AddHalvesArgs& args, const Action& action) {
  if (args.type == DataType::bf16) return action(AddHalvesBody<DataType::bf16>{args});
  action(AddHalvesBody<DataType::f16>{args});
}

template void run(ThisBackend, const Work&, const AddHalvesArgs&);

}  // namespace fusedstep::detail
