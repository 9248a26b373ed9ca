#include <algorithm>
#include <bit>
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

/// Returns the bucket sizes to try on a path, of which the first is the default. They are given as
/// the bytes that each rank owns, for each thread of a CPU.
std::vector<std::int64_t> bucket_sizes(const Transport& transport, const MessagePath& path,
                                       bool is_zero_copy) {
  // Values should stay in the caches from one stage to the next.
  constexpr std::int64_t usual = 512 << 10;
  if (!is_zero_copy) return {usual};
  // A window can lend the messages of three buckets if they fit in its ring together.
  if (path.window) return {transport.uses_shared_memory() ? usual / 8 : usual};
  // A message of MPI takes a handshake, so it depends on the processor whether shorter ones pay.
  return {usual, usual / 4};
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
  std::vector<MessagePath> paths = transport.paths();
  const bool has_paths = transport.size() > 1 && !paths.empty();
  if (!has_paths) paths.resize(1);

  std::vector<Schedule> schedules;
  for (MessagePath path : paths) {
    if (path.streaming_stores && stores_are_forced) continue;
    path.streaming_stores = path.window && forced_stores.value_or(path.streaming_stores);
    if (spec.options.bucket_bytes > 0) {
      schedules.push_back({.path = path, .bucket_bytes = spec.options.bucket_bytes});
      continue;
    }
    for (const std::int64_t bytes :
         bucket_sizes(transport, path, has_paths && splits_at_tensors(spec)))
      schedules.push_back({.path = path, .bucket_bytes = bytes * threads * transport.size()});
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
  return fastest_on_all_ranks(*transport, schedules.size(), [&](std::size_t candidate) {
    const auto& [path, bucket_bytes] = schedules[candidate];
    auto& exchange = by_bucket_bytes[bucket_bytes];
    if (exchange == nullptr) {
      trial.options.bucket_bytes = bucket_bytes;
      exchange.reset(new Exchange(quiet, transport, trial));
      local.assign(trial.sums() ? exchange->plan().routes().workers().count : 1,
                   {.gradients = sources.tensors()});
    }
    exchange->pipeline().set_path(path);
    return seconds_of([&] {
      exchange->enter(local, results.tensors());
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
