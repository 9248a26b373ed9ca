#include <fusedstep/kernels/core/stored.hpp>
#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/reduce/sum.hpp>
#include <fusedstep/kernels/reduce/tree_sum.hpp>

namespace fusedstep::detail {

/// The body of the kernel of `SumArgs`.
template <DataType Type>
struct SumBody {
  SumArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    // All items but the first start on a cache line of the result, as non-temporal stores need.
    constexpr bool is_half = Type == DataType::bf16 || Type == DataType::f16;
    constexpr int value_bytes = is_half ? 2 : sizeof(RealOf<Type>);
    const auto head =
        static_cast<std::int64_t>((0 - reinterpret_cast<std::uintptr_t>(args.result)) % 64) /
        value_bytes;
    const std::int64_t end = head + item * SumArgs::values_per_item;
    const std::int64_t first = max(end - SumArgs::values_per_item, std::int64_t{0});
    if (first >= args.size) return;
    const auto count = static_cast<int>(min(end, args.size) - first);

    // One or two terms are the usual cases, and get loops without a table or a branch.
    const void* const a = args.terms[0];
    if (args.term_count == 1) {
      write(wave, first, count,
            [&](auto pack, std::int64_t at) FUSEDSTEP_INLINE_LAMBDA { return load(a, pack, at); });
    } else if (args.term_count == 2) {
      const void* const b = args.terms[1];
      write(wave, first, count, [&](auto pack, std::int64_t at) FUSEDSTEP_INLINE_LAMBDA {
        return load(a, pack, at) + load(b, pack, at);
      });
    } else {
      write(wave, first, count, [&](auto pack, std::int64_t at) FUSEDSTEP_INLINE_LAMBDA {
        return tree_sum(args.term_count, [&](int term) FUSEDSTEP_INLINE_LAMBDA {
          return load(args.terms[term], pack, at);
        });
      });
    }
  }

  template <class Pack>
  FUSEDSTEP_INLINE static auto load(const void* array, Pack pack, std::int64_t at) {
    const Stored<Type> span(array, at);
    span.prefetch(pack, 1024);
    return span.load(pack);
  }

  /// Writes `count` results from `first` on. `sum(pack, at)` returns the sums of one pack of the
  /// span that starts at value `at`.
  template <class Wave, class Sum>
  FUSEDSTEP_INLINE void write(Wave wave, std::int64_t first, int count, const Sum& sum) const {
    const auto divisor = static_cast<RealOf<Type>>(args.divisor);
    const auto divide = [=](auto x) FUSEDSTEP_INLINE_LAMBDA { return x / divisor; };
    each_span(count, [&](int offset, int length) FUSEDSTEP_INLINE_LAMBDA {
      const Stored<Type> result(args.result, first + offset);
      wave.each_pack(length, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
        auto values = sum(pack, first + offset);
        if (divisor != 1) values = map(divide, values);
        result.overwrite(pack, values, args.non_temporal);
      });
    });
  }
};

template <class Action>
void with_body(const SumArgs& args, const Action& action) {
  visit_float_type(args.type, [&]<DataType Type>() { action(SumBody<Type>{args}); });
}

template void run(ThisBackend, const Work&, const SumArgs&);

}  // namespace fusedstep::detail
