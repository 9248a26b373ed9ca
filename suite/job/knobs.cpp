#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using Candidates = std::vector<json::value>;
using Numbers = std::vector<std::int64_t>;

constexpr std::int64_t kib = 1024, mib = 1024 * kib;

/// Makes the knob of a number. `member` returns a reference to it in any `JobOptions`, and
/// `candidates` gives the values that a tuner tries.
template <class MemberOf>
Knob number_knob(const char* name, const char* part, const char* help, MemberOf member,
                 Numbers (*candidates)(const Job&), void (*require_valid)(std::int64_t) = nullptr) {
  const JobOptions defaults;
  const std::int64_t unset = member(defaults);
  const auto get = [=](const JobOptions& options) {
    return member(options) == unset ? json::value("auto") : json::value(member(options));
  };
  const auto set = [=](JobOptions& options, const results::Node& node) {
    const std::string text = node.value().is_string() ? node.text() : std::to_string(node.count());
    member(options) = normalized_name(text) == "auto" ? unset : parse_size(text, node.place());
    if (require_valid != nullptr)
      results::with_error_prefix(node.place(), [&] { require_valid(member(options)); });
  };
  return {name, part, help, get, set, [=](const Job& job) {
            const Numbers numbers = candidates(job);
            return Candidates(numbers.begin(), numbers.end());
          }};
}

bool has_vector_kernels(const Job& job) {
  return job.all_on_host() && job.options().tuning.simd != "portable";
}

int fewest_threads(const Job& job) {
  return static_cast<int>(-job.ranks().max(-job.placement().threads));
}

Numbers candidate_chunk_sizes(const Job& job) {
  return job.all_on_host() ? Numbers{2 * kib, 64 * kib, 256 * kib}
                           : Numbers{128, 512, kib, 4 * kib};
}

Numbers candidate_threads(const Job& job) {
  Numbers counts;
  const int all = fewest_threads(job);
  for (const int count : {3 * all / 4, all / 2, all / 4, all / 8}) {
    if (has_vector_kernels(job) && count > 0 && std::ranges::count(counts, count) == 0)
      counts.push_back(count);
  }
  return counts;
}

Numbers candidate_prefetches(const Job& job) {
  return has_vector_kernels(job) ? Numbers{0, 192, 384, 768, 2048} : Numbers{};
}

Numbers candidate_team_sizes(const Job& job) {
  if (!job.all_on_host()) return {1, 2, 4, 8};
  Numbers sizes{1, 2, 8};
  const int threads = fewest_threads(job);
  // No team is larger than the threads, and the default one has 4.
  std::erase_if(sizes, [&](std::int64_t size) {
    return !has_vector_kernels(job) ||
           std::min<std::int64_t>(size, threads) == std::min(4, threads);
  });
  return sizes;
}

Numbers candidate_buckets(const Job& job) {
  Numbers sizes = job.all_on_host() ? Numbers{64 * kib, 256 * kib, 2 * mib, 8 * mib}
                                    : Numbers{mib, 4 * mib, 16 * mib};
  for (std::int64_t& size : sizes) size *= job.ranks().size();
  return sizes;
}

Numbers candidate_pipeline_chunks(const Job& job) {
  if (job.ranks().size() == 1 || job.devices().transport == "nccl") return {};
  return {8 * kib, 128 * kib, 512 * kib};
}

Knob simd_knob() {
  return {"simd",
          "kernel",
          fmt::format("auto (default), {}", fmt::join(available_simd(), ", ")),
          [](const JobOptions& options) { return json::value(options.tuning.simd); },
          [](JobOptions& options, const results::Node& node) {
            options.tuning.simd = normalized_name(node.text());
          },
          [](const Job& job) {
            const std::vector<std::string> names = common_simd(job.ranks());
            return job.all_on_host() ? Candidates(names.begin(), names.end()) : Candidates();
          }};
}

/// No tuner tries this knob. It matters only to large results, for which `auto` measures it.
Knob streaming_stores_knob() {
  return {"streaming_stores",
          "kernel",
          "Whether a CPU writes results past its caches: auto (default), on, off",
          [](const JobOptions& options) {
            const std::optional<bool> streams = options.tuning.streaming_stores;
            if (!streams) return json::value("auto");
            return json::value(*streams ? "on" : "off");
          },
          [](JobOptions& options, const results::Node& node) {
            struct Row {
              std::string_view name;
              std::optional<bool> streams;
            };
            static constexpr Row rows[] = {{"auto", {}}, {"on", true}, {"off", false}};
            const std::string name = normalized_name(node.text());
            options.tuning.streaming_stores = results::with_error_prefix(
                node.place(), [&] { return detail::find_named(rows, name, "setting").streams; });
          },
          [](const Job& /*job*/) { return Candidates(); }};
}

Knob transport_knob() {
  return {"transport",
          "comm",
          "",
          [](const JobOptions& options) { return json::value(options.transport); },
          [](JobOptions& options, const results::Node& node) {
            const std::string name = normalized_name(node.text());
            options.transport =
                results::with_error_prefix(node.place(), [&] { return known_transport(name); });
          },
          [](const Job& job) {
            if (job.ranks().size() == 1) return Candidates();
            return Candidates(1, job.devices().transport == "mpi" ? "shm" : "mpi");
          }};
}

}  // namespace

std::string Knob::flag() const {
  // `--threads` says how many threads a rank starts.
  return name == "threads" ? "--kernel-threads" : "--" + dashed(name);
}

bool Knob::is_changed(const JobOptions& options) const {
  static const JobOptions defaults;
  return get(options) != get(defaults);
}

const std::vector<Knob>& knobs() {
  static const std::vector<Knob> all{
      simd_knob(),
      number_knob(
          "threads", "kernel", "Threads that kernels use (default: all, or one if that is faster)",
          [](auto& options) -> auto& { return options.tuning.threads; }, candidate_threads),
      number_knob(
          "chunk_size", "kernel", "Values in a piece of an optimizer's work",
          [](auto& options) -> auto& { return options.tuning.chunk_size; }, candidate_chunk_sizes),
      number_knob(
          "prefetch", "kernel",
          "Bytes that an optimizer asks for ahead of itself (default: measured)",
          [](auto& options) -> auto& { return options.tuning.prefetch_bytes; },
          candidate_prefetches),
      number_knob(
          "team_size", "kernel",
          "Threads that help each other, or a GPU's warps in a block: 1 to 8",
          [](auto& options) -> auto& { return options.tuning.team_size; }, candidate_team_sizes),
      streaming_stores_knob(),
      transport_knob(),
      number_knob(
          "bucket_bytes", "comm", "Bytes of values that travel together",
          [](auto& options) -> auto& { return options.bucket_bytes; }, candidate_buckets),
      number_knob(
          "pipeline_chunk", "comm", "Bytes of a message that the receiver can start on",
          [](auto& options) -> auto& { return options.pipeline_chunk; }, candidate_pipeline_chunks,
          detail::require_valid_pipeline_chunk)};
  return all;
}

std::vector<std::string> common_simd(const Ranks& ranks) {
  // The list is ordered, and a processor that has one instruction set has all before it.
  const std::vector<std::string_view> mine = available_simd();
  const auto fewest = static_cast<std::ptrdiff_t>(-ranks.max(-static_cast<double>(mine.size())));
  return {mine.begin(), mine.begin() + fewest};
}

}  // namespace fusedstep::suite
