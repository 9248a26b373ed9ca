#include <algorithm>
#include <chrono>

#include <fusedstep/kernels/codec/layout.hpp>
#include <fusedstep/suite/bench/exchange_part.hpp>

namespace fusedstep::suite {
namespace {

WorkerRange local_workers(const Ranks& ranks, const ExchangeRecipe& recipe) {
  return recipe.sums() ? workers_of_rank(ranks.rank(), ranks.size(), recipe.options.workers)
                       : WorkerRange{0, 1};
}

/// One rank's medians over some calls.
struct Profile {
  StageTimes stages;
  double whole = 0;
  std::int64_t senders = 0, bytes_sent = 0, buffer_bytes = 0;
};

Profile profile(const Job& job, Carrier& carrier, int calls) {
  Collective* const collective = carrier.collective();
  std::vector<double> whole;
  std::vector<StageTimes> stages;
  if (collective != nullptr) collective->time_stages(true);
  job.ranks().max(0);
  for (int call = 0; call < calls; ++call) {
    const auto start = std::chrono::steady_clock::now();
    carrier.run();
    job.executor().fence();
    whole.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (collective != nullptr) stages.push_back(collective->stage_times());
  }
  if (collective == nullptr) return {{}, results::median(whole)};
  collective->time_stages(false);

  const auto median_of = [&](double StageTimes::* stage) {
    std::vector<double> seconds(calls);
    std::ranges::transform(stages, seconds.begin(), stage);
    return results::median(seconds);
  };
  return {{median_of(&StageTimes::encode), median_of(&StageTimes::reduce),
           median_of(&StageTimes::decode)},
          results::median(whole),
          collective->local_senders(),
          collective->bytes_sent(),
          collective->buffer_bytes()};
}

}  // namespace

ExchangePart::ExchangePart(const Job& job, const ExchangeRecipe& recipe,
                           const std::vector<std::int64_t>& sizes)
    : job_(job),
      recipe_(recipe),
      baseline_recipe_(recipe.uncompressed()),
      workers_(local_workers(job.ranks(), recipe)) {
  job.ranks().run_or_fail_all([&] {
    result_.emplace_back(job.executor(), "result", sizes, recipe.options.type);
    for (int i = 0; i < workers_.count; ++i)
      sources_.emplace_back(job.executor(), "gradients", sizes, recipe.options.type);
  });
  restart();
}

double ExchangePart::arrays_needed(const Ranks& ranks, const ExchangeRecipe& recipe) {
  const double local = local_workers(ranks, recipe).count;
  const CodecInfo& codec = find_codec(recipe.options.codec);
  const double residuals = codec.lossy && recipe.options.residuals ? local + 1.0 / ranks.size() : 0;
  // The guard copies the residuals before a call that might overflow f16.
  const double copies = recipe.options.guard && codec.has_short_range ? 2 : 1;
  const double wire = recipe.is_codec_alone() ? 1 : 0;
  return (local + 1 + copies * residuals + wire) * (recipe.options.type == DataType::f64 ? 2 : 1);
}

void ExchangePart::restart() {
  carrier_.reset();
  carrier_ = make_carrier(job_, recipe_, sources_, result());
}

std::optional<TimedOp> ExchangePart::baseline() {
  baseline_recipe_.native = recipe_.op == Op::allreduce;
  const bool has_one = baseline_recipe_.native
                           ? !recipe_.native
                           : !recipe_.is_codec_alone() && recipe_.options.codec != "exact";
  if (!has_one) return std::nullopt;
  if (baseline_recipe_.native) baseline_recipe_.options.guard = false;
  baseline_ = make_carrier(job_, baseline_recipe_, sources_, result());
  return TimedOp{baseline_recipe_.native ? "native" : "exact", [this] { baseline_->run(); }};
}

void ExchangePart::add_figures(double seconds, results::CaseResult& result) const {
  const int calls = static_cast<int>(std::clamp(0.02 / seconds, seconds < 1 ? 5.0 : 1.0, 51.0));
  const std::vector<Profile> all =
      detail::gather(*job_.ranks().transport(), profile(job_, *carrier_, calls));
  // The ranks of a collective end together, so the slowest is the one that works longest.
  const bool is_ours = carrier_->collective() != nullptr;
  const auto slowest = std::ranges::max_element(
      all, {}, [&](const Profile& one) { return is_ours ? one.stages.codec() : one.whole; });
  result.details["slowest_rank"] = slowest - all.begin();
  result.details["slowest_host"] =
      job_.ranks().gather(job_.placement().host)[slowest - all.begin()];

  const auto add = [&](const char* name, auto value, const char* unit) {
    result.metrics[name] = {static_cast<double>(value), unit, "lower"};
  };
  if (recipe_.native) return;
  const AllReduceOptions& options = recipe_.options;
  const detail::Layout layout(detail::sizes_of(this->result().tensors()), find_codec(options.codec),
                              options.encoding, options.columns, options.type);
  add("encoded_bytes", layout.extent(layout.all()).wire, "B");
  add("codec_time", is_ours ? slowest->stages.codec() : seconds, "s");
  if (!is_ours) return;
  result.details["slowest_senders"] = slowest->senders;
  add("encode_time", slowest->stages.encode, "s");
  add("reduce_time", slowest->stages.reduce, "s");
  add("decode_time", slowest->stages.decode, "s");
  add("exchange_time", std::ranges::max(all, {}, &Profile::whole).whole, "s");
  add("wire_bytes", all.front().bytes_sent, "B");
  add("buffer_bytes", std::ranges::max(all, {}, &Profile::buffer_bytes).buffer_bytes, "B");
}

}  // namespace fusedstep::suite
