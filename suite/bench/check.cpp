#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <fmt/core.h>
#include <xxhash.h>

#include <fusedstep/suite/bench/check.hpp>

namespace fusedstep::suite {
namespace {

constexpr std::int64_t batch_values = 1 << 21;

/// Consecutive slices, and where each starts in a host buffer that holds them all.
struct Batch {
  std::span<const Slice> slices;
  std::vector<std::int64_t> starts;

  std::span<float> part(std::vector<float>& buffer, std::size_t slice) const {
    return std::span(buffer).subspan(starts[slice], slices[slice].count);
  }
};

void for_each_batch(std::span<const Slice> slices, const std::function<void(const Batch&)>& use) {
  while (!slices.empty()) {
    std::vector<std::int64_t> starts{0};
    for (const Slice& slice : slices) {
      if (starts.back() >= batch_values) break;
      starts.push_back(starts.back() + slice.count);
    }
    const std::size_t taken = starts.size() - 1;
    use({slices.first(taken), std::move(starts)});
    slices = slices.subspan(taken);
  }
}

float* start_of(std::span<const Tensor> tensors, const Slice& slice) {
  return tensors[slice.tensor].floats() + slice.offset;
}

float with_plain_nan(float x) {
  return std::isnan(x) ? std::numeric_limits<float>::quiet_NaN() : x;
}

/// One array's values on the host, a batch at a time, and the digest of all that have passed.
class Reader {
 public:
  Reader() { XXH3_64bits_reset(&hash_); }

  void read(const Executor& executor, const CheckedArray& array, const Batch& batch) {
    values_.resize(batch.starts.back());
    for (std::size_t i = 0; i < batch.slices.size(); ++i) {
      const std::span<float> to = part(batch, i);
      executor.download(to.data(), start_of(array.tensors, batch.slices[i]), to.size_bytes());
    }
    std::ranges::transform(values_, values_.begin(), with_plain_nan);
    XXH3_64bits_update(&hash_, values_.data(), values_.size() * sizeof(float));
  }

  std::span<float> part(const Batch& batch, std::size_t slice) {
    return batch.part(values_, slice);
  }
  std::string digest() const { return fmt::format("{:016x}", XXH3_64bits_digest(&hash_)); }

 private:
  XXH3_state_t hash_{};
  std::vector<float> values_;
};

std::string first_difference(const std::string& name, const Slice& slice,
                             std::span<const float> found, const reference::Values& expected) {
  const auto bits = [](float x) { return std::bit_cast<std::uint32_t>(with_plain_nan(x)); };
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (bits(found[i]) == bits(expected.at(i))) continue;
    return fmt::format(
        "{} of tensor {}, value {}: found {} ({:08x}), but the reference has {} ({:08x})", name,
        slice.tensor, slice.offset + i, found[i], bits(found[i]), expected[i], bits(expected[i]));
  }
  return "";
}

/// Flips the lowest bit of the last value. That would leave a NaN one, so it becomes 0.
void plant_fault(const Executor& executor, const CheckedArray& array, const Slice& last) {
  float* const victim = start_of(array.tensors, last) + last.count - 1;
  std::uint32_t bits = 0;
  executor.download(&bits, victim, sizeof(bits));
  bits = std::isnan(std::bit_cast<float>(bits)) ? 0 : bits ^ 1;
  executor.upload(victim, &bits, sizeof(bits));
}

Verdict compare_ranks(const Job& job, const std::string& my_fault,
                      const std::vector<Reader>& readers) {
  Verdict verdict{readers.front().digest(), ""};
  std::string my_digests;
  for (const Reader& reader : readers) my_digests += reader.digest();
  const std::vector<std::string> faults = job.ranks().gather(my_fault);
  const std::vector<std::string> digests = job.ranks().gather(my_digests);
  const std::vector<std::string> hosts = job.ranks().gather(job.placement().host);

  if (const auto at = std::ranges::find_if_not(faults, &std::string::empty); at != faults.end()) {
    const auto rank = at - faults.begin();
    verdict.fault = fmt::format("rank {} on {}: {}", rank, hosts[rank], *at);
  } else if (const auto pair = std::ranges::adjacent_find(digests, std::not_equal_to());
             pair != digests.end()) {
    const auto rank = pair - digests.begin();
    verdict.fault = fmt::format("rank {} on {} and rank {} on {} hold different results", rank,
                                hosts[rank], rank + 1, hosts[rank + 1]);
  }
  return verdict;
}

}  // namespace

void fill_tensors(const Executor& executor, std::span<const Tensor> tensors,
                  const std::function<void(const Slice&, std::span<float>)>& make) {
  const std::vector<Slice> slices = detail::split_into_chunks(detail::sizes_of(tensors), 1 << 16);
  if (executor.on_host()) {
    parallel_for(std::ssize(slices), [&](std::int64_t i) {
      make(slices[i], std::span(start_of(tensors, slices[i]), slices[i].count));
    });
    return;
  }
  std::vector<float> staged;
  for_each_batch(slices, [&](const Batch& batch) {
    staged.resize(batch.starts.back());
    parallel_for(std::ssize(batch.slices),
                 [&](std::int64_t i) { make(batch.slices[i], batch.part(staged, i)); });
    for (std::size_t i = 0; i < batch.slices.size(); ++i) {
      const std::span<float> from = batch.part(staged, i);
      executor.upload(start_of(tensors, batch.slices[i]), from.data(), from.size_bytes());
    }
  });
}

Verdict check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                     std::int64_t slice_length, const Twin& twin) {
  const Ranks& ranks = job.ranks();
  const std::vector<Slice> slices =
      detail::split_into_chunks(detail::sizes_of(arrays.front().tensors), slice_length);
  std::vector<Reader> readers(arrays.size());
  std::string fault;

  const auto check_batch = [&](const Batch& batch) {
    for (std::size_t a = 0; a < arrays.size(); ++a)
      readers[a].read(job.executor(), arrays[a], batch);
    std::vector<std::string> faults(batch.slices.size());
    parallel_for(fault.empty() ? std::ssize(faults) : 0, [&](std::int64_t i) {
      const Slice& slice = batch.slices[i];
      if ((&slice - slices.data()) % ranks.size() != ranks.rank()) return;
      const std::vector<reference::Values> expected = twin(slice);
      for (std::size_t a = 0; a < arrays.size() && faults[i].empty(); ++a) {
        faults[i] =
            first_difference(arrays[a].name, slice, readers[a].part(batch, i), expected.at(a));
      }
    });
    for (const std::string& found : faults) {
      if (fault.empty()) fault = found;
    }
  };
  ranks.agree([&] {
    if (job.options().faulty_rank == ranks.rank() && !slices.empty()) {
      plant_fault(job.executor(), arrays.front(), slices.back());
    }
    for_each_batch(slices, check_batch);
  });
  return compare_ranks(job, fault, readers);
}

}  // namespace fusedstep::suite
