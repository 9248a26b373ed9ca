#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>

#include <fusedstep/comm/run/exchange.hpp>
#include <fusedstep/comm/run/schedule.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/trials.hpp>

namespace fusedstep::detail {
namespace {

struct Schedule {
  MessagePath path;
  std::int64_t bucket_bytes;
};

bool on_any_rank(Transport& transport, bool here) {
  return std::ranges::max(gather(transport, int{here})) > 0;
}

/// Returns how many bytes of a bucket each rank may own on a path, for ranks of `threads` threads.
/// The first size is the default.
std::vector<std::int64_t> shard_sizes(const MessagePath& path, std::int64_t threads,
                                      bool is_zero_copy, bool all_share_memory) {
  // Each thread's values should stay in its caches from one stage to the next.
  const std::int64_t usual = threads << 19;
  if (!is_zero_copy) return {usual};
  // A message of MPI takes a handshake, so it depends on the processor whether shorter ones pay.
  if (!path.window) return {usual, usual / 4};
  if (!all_share_memory) return {usual};
  // Short messages stay in the caches on their way through the window. They may have to be shorter
  // still to be lent, since two ranks send each other two shards at once.
  const std::int64_t lendable = path.longest_loan / 2;
  if (usual / 8 <= lendable || lendable == 0) return {usual / 8};
  return {usual / 8, lendable};
}

/// Lists the schedules that the transport, the tuning and `spec` leave open. The first is the
/// default.
std::vector<Schedule> list_schedules(const Executor& executor, Transport& transport,
                                     const ExchangeSpec& spec) {
  // A GPU wants few, large launches, so it counts as many threads.
  const std::int64_t threads =
      std::ranges::min(gather(transport, executor.on_host() ? executor.concurrency() : 512));
  const std::optional<bool> forced_stores = executor.tuning().streaming_stores;
  const bool stores_are_forced = on_any_rank(transport, forced_stores.has_value());
  const bool all_share_memory = !on_any_rank(transport, !transport.uses_shared_memory());
  std::vector<MessagePath> paths = transport.paths();
  const bool has_paths = transport.size() > 1 && !paths.empty();
  if (!has_paths) paths.resize(1);

  std::vector<Schedule> schedules;
  for (MessagePath path : paths) {
    if (path.streaming_stores && stores_are_forced && !schedules.empty()) continue;
    path.streaming_stores = path.window && forced_stores.value_or(path.streaming_stores);
    if (spec.options.bucket_bytes > 0) {
      schedules.push_back({.path = path, .bucket_bytes = spec.options.bucket_bytes});
      continue;
    }
    for (const std::int64_t bytes :
         shard_sizes(path, threads, has_paths && splits_at_tensors(spec), all_share_memory))
      schedules.push_back({.path = path, .bucket_bytes = bytes * transport.size()});
  }
  return schedules;
}

/// Times real calls of `trial` on scratch tensors, and returns the fastest schedule's position.
std::size_t fastest_schedule(const Executor& executor, const std::shared_ptr<Transport>& transport,
                             const std::vector<Schedule>& schedules, ExchangeSpec trial) {
  const Executor quiet = executor.for_trials();
  const Arena sources(quiet, "fusedstep::trial", trial.sizes, trial.options.type);
  const Arena results(quiet, "fusedstep::trial", trial.sizes, trial.options.type);
  std::map<std::int64_t, std::unique_ptr<Exchange, ReleaseExchange>> by_bucket_bytes;
  std::vector<Contribution> local;
  const std::int64_t trial_bytes =
      byte_size(trial.options.type, trial.sizes.front() * std::ssize(trial.sizes));
  return fastest_on_all_ranks(*transport, schedules.size(), [&](std::size_t candidate) {
    const auto& [path, bucket_bytes] = schedules[candidate];
    // If a second size of bucket holds the whole trial too, only noise could tell it from the
    // first.
    if (candidate > 0 && schedules[candidate - 1].path == path && bucket_bytes >= trial_bytes)
      return std::numeric_limits<double>::infinity();
    auto& exchange = by_bucket_bytes[bucket_bytes];
    if (exchange == nullptr) {
      trial.options.bucket_bytes = bucket_bytes;
      exchange.reset(new Exchange(quiet, transport, trial));
      local.assign(trial.sums() ? exchange->plan().routes().workers().count : 1,
                   {.gradients = sources.tensors()});
    }
    exchange->pipeline().set_path(path);
    return seconds_of([&] {
      exchange->enter(local, results.tensors(), Awaited::at_once);
      exchange->carry_on(true);
    });
  });
}

/// Returns the position of the schedule to use. The transport remembers what trials have found.
std::size_t choose_schedule(const Executor& executor, const std::shared_ptr<Transport>& transport,
                            CallQueue& calls, const ExchangeSpec& spec,
                            const std::vector<Schedule>& schedules) {
  if (schedules.size() == 1 || !spec.all_on_host || executor.is_for_trials()) return 0;
  const std::optional<ExchangeSpec> trial = trial_spec(spec, transport->size());
  if (!trial) return 0;

  const AllReduceOptions& options = trial->options;
  const std::string key =
      concat(static_cast<int>(spec.operation), ' ', options.codec, ' ', to_string(options.type),
             ' ', trial->sizes.front(), ' ', options.workers, ' ', options.groups.size(), ' ',
             schedules.front().bucket_bytes, ' ', schedules.size());
  if (const auto known = calls.fastest_schedules.find(key); known != calls.fastest_schedules.end())
    return known->second;
  // A trial would have to wait for the end of any call that has been started.
  if (on_any_rank(*transport, calls.first != nullptr || !calls.failure.empty())) return 0;
  const std::size_t fastest = fastest_schedule(executor, transport, schedules, *trial);
  calls.fastest_schedules[key] = fastest;
  return fastest;
}

}  // namespace

ExchangeSpec with_schedule(const Executor& executor, const std::shared_ptr<Transport>& transport,
                           CallQueue& calls, ExchangeSpec spec) {
  spec.all_on_host = !on_any_rank(*transport, !executor.on_host());
  const std::vector<Schedule> schedules = list_schedules(executor, *transport, spec);
  const Schedule& chosen = schedules[choose_schedule(executor, transport, calls, spec, schedules)];
  spec.path = chosen.path;
  spec.options.bucket_bytes = chosen.bucket_bytes;
  return spec;
}

Choices schedule_choices(const Transport& transport, const ExchangeSpec& spec) {
  Choices choices{{"bucket_bytes", concat(spec.options.bucket_bytes)}};
  if (transport.size() == 1 || transport.paths().empty()) return choices;
  const MessagePath& path = spec.path;
  choices["transport"] = path.window ? "shm" : "mpi";
  if (path.window) choices["window.streaming_stores"] = path.streaming_stores ? "on" : "off";
  if (path.chunk > 0) choices["pipeline_chunk"] = concat(path.chunk);
  return choices;
}

std::optional<ExchangeSpec> trial_spec(const ExchangeSpec& spec, int ranks) {
  // Below the minimum, the latency of a message decides, which is lowest in a window.
  constexpr std::int64_t min_bytes = 32 << 10;
  constexpr std::int64_t max_bytes = 2 << 20;
  const std::int64_t value_bytes = byte_size(spec.options.type, 1);
  const std::int64_t workers_on_rank = spec.sums() ? ceil_div(spec.options.workers, ranks) : 1;
  const std::int64_t bytes = std::min(
      std::reduce(spec.sizes.begin(), spec.sizes.end()) * value_bytes, max_bytes / workers_on_rank);
  if (bytes < min_bytes) return std::nullopt;

  std::vector<int> owners(spec.has_owners() ? ranks : 0);
  std::iota(owners.begin(), owners.end(), 0);
  const std::int64_t tensors = std::max<std::int64_t>(std::ssize(owners), 1);
  const auto rounded = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  AllReduceOptions options = spec.options;
  options.reduction = Reduction::sum;
  options.guard = false;
  options.bucket_splits.clear();
  options.columns.clear();
  options.encoding.exact_below = 0;
  return ExchangeSpec{.operation = spec.operation,
                      .parameters = std::vector(tensors, rounded / value_bytes / tensors),
                      .options = options,
                      .owners = owners,
                      .root = spec.root};
}

std::size_t fastest_on_all_ranks(Transport& transport, std::size_t candidates,
                                 const std::function<double(std::size_t)>& trial) {
  constexpr double max_call_seconds = 0.004;
  constexpr double turn_seconds = 0.0002;
  const auto on_slowest_rank = [&](double seconds) {
    return std::ranges::max(gather(transport, seconds));
  };
  trial(0);  // The first call also maps memory and opens connections.
  const double usual = on_slowest_rank(std::min(trial(0), trial(0)));
  if (usual > max_call_seconds) return 0;

  // A rank that runs ahead sees one call end too soon, so two are timed as one.
  const auto pairs = static_cast<int>(std::clamp(turn_seconds / (2 * usual + 1e-9), 1.0, 8.0));
  std::vector<double> seconds = time_in_turns(
      candidates, [&](std::size_t candidate) { return trial(candidate) + trial(candidate); },
      {.rounds = 2, .min_runs = pairs});
  for (double& time : seconds) time = on_slowest_rank(time);
  return pick_fastest(seconds);
}

}  // namespace fusedstep::detail
