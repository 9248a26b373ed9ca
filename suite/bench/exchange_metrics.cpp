#include <algorithm>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/kernels/codec/layout.hpp>
#include <fusedstep/suite/bench/exchange_metrics.hpp>

namespace fusedstep::suite {
namespace {

/// What one rank has measured.
struct RankProfile {
  TimeBreakdown times;
  std::int64_t senders = 0, bytes_sent = 0, buffer_bytes = 0;
};

TimeBreakdown median_breakdown(const std::vector<TimeBreakdown>& runs) {
  const auto median_of = [&](double (*part)(const TimeBreakdown&)) {
    std::vector<double> seconds(runs.size());
    std::ranges::transform(runs, seconds.begin(), part);
    return results::median(seconds);
  };
  using Run = const TimeBreakdown&;
  return {.stages = {.encode = median_of([](Run run) { return run.stages.encode; }),
                     .reduce = median_of([](Run run) { return run.stages.reduce; }),
                     .decode = median_of([](Run run) { return run.stages.decode; })},
          .exchange = median_of([](Run run) { return run.exchange; }),
          .update = median_of([](Run run) { return run.update; })};
}

/// Collective. Profiles about 20 ms of operations: from 5 to 51, or one that takes over a second.
std::vector<RankProfile> profile_ranks(const Ranks& ranks, const Collective* collective,
                                       double seconds,
                                       const std::function<TimeBreakdown()>& run_profiled) {
  std::vector<TimeBreakdown> runs(
      static_cast<std::size_t>(std::clamp(0.02 / seconds, seconds < 1 ? 5.0 : 1.0, 51.0)));
  ranks.max(0);  // A barrier.
  std::ranges::generate(runs, std::cref(run_profiled));
  RankProfile mine{.times = median_breakdown(runs)};
  if (collective != nullptr) {
    mine.senders = collective->local_senders();
    mine.bytes_sent = collective->bytes_sent();
    mine.buffer_bytes = collective->buffer_bytes();
  }
  return detail::gather(*ranks.transport(), mine);
}

}  // namespace

void add_exchange_metrics(const Job& job, const WorkloadConfig& config,
                          const Collective* collective, double seconds,
                          const std::function<TimeBreakdown()>& run_profiled,
                          results::CaseResult& result) {
  const std::vector<RankProfile> all =
      profile_ranks(job.ranks(), collective, seconds, run_profiled);
  const auto add = [&](const char* name, auto value, const char* unit) {
    result.metrics[name] = {static_cast<double>(value), unit, "lower"};
  };
  const auto longest = [&](double TimeBreakdown::* part) {
    const auto of = [part](const RankProfile& rank) { return rank.times.*part; };
    return of(std::ranges::max(all, {}, of));
  };
  if (config.update) add("update_time", longest(&TimeBreakdown::update), "s");

  // The ranks of a collective end together, so the slowest is the one that computes longest.
  const auto slowest = std::ranges::max_element(all, {}, [&](const RankProfile& rank) {
    return collective != nullptr ? rank.times.stages.codec() : rank.times.exchange;
  });
  result.details["slowest_rank"] = slowest - all.begin();
  result.details["slowest_host"] = job.ranks().gather(job.placement().host)[slowest - all.begin()];
  if (config.is_native()) return;

  const AllReduceOptions& options = config.exchange.value().options;
  const detail::Layout layout(config.model->sizes(), find_codec(options.codec), options.encoding,
                              options.columns, detail::wire_type(options));
  const StageTimes& stages = slowest->times.stages;
  add("encoded_bytes", layout.extent(layout.all()).wire, "B");
  add("codec_time", collective != nullptr ? stages.codec() : seconds, "s");
  if (collective == nullptr) return;

  result.details["slowest_senders"] = slowest->senders;
  add("encode_time", stages.encode, "s");
  add("reduce_time", stages.reduce, "s");
  add("decode_time", stages.decode, "s");
  add("exchange_time", longest(&TimeBreakdown::exchange), "s");
  add("wire_bytes", all.front().bytes_sent, "B");
  add("buffer_bytes", std::ranges::max(all, {}, &RankProfile::buffer_bytes).buffer_bytes, "B");
}

}  // namespace fusedstep::suite
