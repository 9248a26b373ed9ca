#include <fusedstep/kernels/launch/backend.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>

namespace fusedstep::detail {

/// Finds an item's row by binary search, since a table of chunks would add traffic of its own.
FUSEDSTEP_INLINE const TrafficRow& row_of(const TrafficArgs& args, std::int64_t item) {
  const TrafficRow* row = args.rows;
  for (std::int64_t count = args.row_count; count > 1; count -= count / 2) {
    if (row[count / 2].first_item <= item) row += count / 2;
  }
  return *row;
}

struct TrafficBody {
  TrafficArgs args;

  template <class Wave>
  FUSEDSTEP_INLINE void operator()(Wave wave, std::int64_t item) const {
    const TrafficRow& row = row_of(args, item);
    const std::int64_t begin = (item - row.first_item) * args.turns_in_item;
    const std::int64_t end = min(begin + args.turns_in_item, row.turns);
    typename Wave::template SpanArray<std::uint32_t> seen{};
    for (std::int64_t turn = begin; turn < end; ++turn) {
      for (int s = 0; s < row.stream_count; ++s) {
        const TrafficRow::Words stream = row.streams[s];
        const std::int64_t offset = turn * stream.in_turn;
        if (offset >= stream.count) continue;
        each_span(flat_count(stream.count, offset, stream.in_turn),
                  [&](int first, int count) FUSEDSTEP_INLINE_LAMBDA {
                    move(wave, stream.use, row.prefetches, stream.first + offset + first, count,
                         seen);
                  });
      }
    }
    if ((wave.combine(seen, Identity{}, Either{}) & args.mark) != 0) *args.seen = 1;
  }

 private:
  struct Either {
    template <class Bits>
    FUSEDSTEP_INLINE Bits operator()(Bits a, Bits b) const {
      return a | b;
    }
  };

  template <class Wave, class SpanArray>
  FUSEDSTEP_INLINE void move(Wave wave, Stream::Use use, bool prefetches, std::uint32_t* span,
                             int count, SpanArray& seen) const {
    const auto flip = [mark = args.mark](auto x) FUSEDSTEP_INLINE_LAMBDA { return x ^ mark; };
    wave.each_pack(count, [&](auto pack) FUSEDSTEP_INLINE_LAMBDA {
      if (use == Stream::Use::overwrite_non_temporal)
        return pack.store_non_temporal(span, pack.sequence(args.mark ^ TrafficArgs::filler, 0));
      if (prefetches) pack.prefetch(span, default_prefetch_bytes);
      if (use == Stream::Use::read) {
        pack.set(seen, map(Either{}, pack.get(seen), pack.load(span)));
      } else if (use == Stream::Use::update) {
        pack.store(span, map(flip, pack.load(span)));
      } else {
        pack.store(span, pack.sequence(args.mark ^ TrafficArgs::filler, 0));
      }
    });
  }
};

template <class Action>
void with_body(const TrafficArgs& args, const Action& action) {
  action(TrafficBody{args});
}

template void run(ThisBackend, const Work&, const TrafficArgs&);

}  // namespace fusedstep::detail
