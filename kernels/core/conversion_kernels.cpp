#include <fusedstep/kernels/core/conversion.hpp>
#include <fusedstep/kernels/core/stored.hpp>
#include <fusedstep/kernels/launch/backend.hpp>

namespace fusedstep::detail {

template <DataType From, DataType To, class Wave>
FUSEDSTEP_INLINE void convert_chunk(Wave wave, const ConvertRow& row, const Chunk& chunk) {
  each_span(chunk.count, [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
    const Stored<From> from(row.from, chunk.offset + first);
    const Stored<To> to(row.to, chunk.offset + first);
    if constexpr (std::is_same_v<RealOf<From>, RealOf<To>>) {
      wave.each_pack(count,
                     [&](auto pack) FUSEDSTEP_INLINE_LAMBDA { to.store(pack, from.load(pack)); });
    } else {
      // A vector holds fewer doubles than floats, so these are converted one by one.
      typename Wave::template SpanArray<RealOf<From>> held{};
      wave.each_pack(count,
                     [&](auto pack) FUSEDSTEP_INLINE_LAMBDA { pack.set(held, from.load(pack)); });
      typename Wave::template SpanArray<RealOf<To>> converted;
      for (int i = 0; i < decltype(held)::parts; ++i)
        converted.part[i] = static_cast<RealOf<To>>(held.part[i]);
      wave.each_pack(
          count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA { to.store(pack, pack.get(converted)); });
    }
  });
}

struct ConvertBody {
  ConvertArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const Chunk chunk = args.chunks[item];
    const ConvertRow row = args.rows[chunk.tensor];
    if (row.from == nullptr) return;
    const bool to_other = row.from_type == DataType::f32;
    visit_float_type(to_other ? row.to_type : row.from_type,
                     [&]<DataType Other>() FUSEDSTEP_INLINE_LAMBDA {
                       if (to_other) return convert_chunk<DataType::f32, Other>(wave, row, chunk);
                       if constexpr (Other == DataType::f64) {
                         if (row.to_type == Other)
                           return convert_chunk<Other, Other>(wave, row, chunk);
                       }
                       convert_chunk<Other, DataType::f32>(wave, row, chunk);
                     });
  }
};

template <class Action>
void with_body(const ConvertArgs& args, const Action& action) {
  action(ConvertBody{args});
}

template void run(ThisBackend, const Work&, const ConvertArgs&);

}  // namespace fusedstep::detail
