#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <fmt/core.h>
#include <xxhash.h>

#include <fusedstep/suite/bench/check.hpp>

namespace fusedstep::suite {
namespace {

using reference::Array;

/// After a fault in a job of up to this many ranks, every rank compares all slices, so that the
/// wrong values are counted and the faulty rank is named.
constexpr int most_ranks_recounted = 16;

/// Copies an array to the host one batch at a time, and keeps the digest of all batches so far.
class DigestReader {
 public:
  DigestReader() { XXH3_64bits_reset(&hash_); }

  void read(const Executor& executor, std::span<const Tensor> tensors,
            std::span<const Slice> batch) {
    parts_.assign(batch.size(), {});
    for_each_transfer(executor, std::ssize(batch),
                      [&](std::int64_t i) { download(executor, tensors, batch[i], parts_[i]); });
    for (const Array& part : parts_)
      XXH3_64bits_update(&hash_, part.bytes.data(), part.bytes.size());
  }

  const Array& part(std::size_t slice) const { return parts_[slice]; }
  std::string digest() const { return fmt::format("{:016x}", XXH3_64bits_digest(&hash_)); }

 private:
  XXH3_state_t hash_{};
  std::vector<Array> parts_;
};

/// Returns the value to which a byte belongs, with its bits in hexadecimal.
std::string describe_value(const Array& array, std::size_t byte) {
  if (array.type == DataType::int8)
    return fmt::format("{:02x}", static_cast<int>(array.bytes[byte]));
  const auto width = static_cast<std::size_t>(byte_size(array.type, 1));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &array.bytes[byte / width * width], width);
  return fmt::format("{} ({:0{}x})", reference::values_of<double>(array)[byte / width], bits,
                     2 * width);
}

/// The first difference in words, and how many values differ.
struct Fault {
  std::string text;
  std::int64_t values = 0;

  void add(const Fault& later) {
    if (text.empty()) text = later.text;
    values += later.values;
  }
};

Fault compare(const std::string& name, const Slice& slice, const Array& found, Array expected) {
  if (found.type != expected.type || found.bytes.size() != expected.bytes.size()) {
    return {fmt::format("{} of tensor {} is not stored as in the reference", name, slice.tensor),
            slice.count};
  }
  const auto is_same = [&](std::size_t first, std::size_t bytes) {
    return std::memcmp(&found.bytes[first], &expected.bytes[first], bytes) == 0;
  };
  if (is_same(0, found.bytes.size())) return {};
  canonicalize_nans(expected);
  if (is_same(0, found.bytes.size())) return {};
  const bool coded = found.type == DataType::int8;
  const std::int64_t width = coded ? 1 : byte_size(found.type, 1);
  const auto byte = std::ranges::mismatch(found.bytes, expected.bytes).in1 - found.bytes.begin();
  const std::string place = coded
                                ? fmt::format("byte {}", byte_size(found.type, slice.offset) + byte)
                                : fmt::format("value {}", slice.offset + byte / width);
  Fault fault{fmt::format("{} of tensor {}, {}: found {}, but the reference has {}", name,
                          slice.tensor, place, describe_value(found, byte),
                          describe_value(expected, byte))};
  for (std::size_t first = 0; first < found.bytes.size(); first += width)
    fault.values += is_same(first, width) ? 0 : 1;
  return fault;
}

CheckResult compare_ranks(const Job& job, const Fault& my_fault,
                          const std::vector<DigestReader>& readers) {
  CheckResult checked{readers.front().digest(), ""};
  std::string my_digests;
  for (const DigestReader& reader : readers) my_digests += reader.digest();
  const std::vector<std::string> faults = job.ranks().gather(my_fault.text);
  const std::vector<std::string> digests = job.ranks().gather(my_digests);
  const std::vector<std::string> hosts = job.ranks().gather(job.placement().host);

  if (const auto at = std::ranges::find_if_not(faults, &std::string::empty); at != faults.end()) {
    const auto rank = at - faults.begin();
    checked.fault = fmt::format("rank {} on {}: {}", rank, hosts[rank], *at);
  } else if (const auto pair = std::ranges::adjacent_find(digests, std::not_equal_to());
             pair != digests.end()) {
    const auto rank = pair - digests.begin();
    checked.fault = fmt::format("rank {} on {} and rank {} on {} hold different results", rank,
                                hosts[rank], rank + 1, hosts[rank + 1]);
  }
  for (const std::int64_t values : detail::gather(*job.ranks().transport(), my_fault.values))
    checked.wrong_values += values;
  if (!checked.fault.empty())
    checked.wrong_values = std::max<std::int64_t>(checked.wrong_values, 1);
  return checked;
}

}  // namespace

std::string digest_of(const Executor& executor, std::span<const Tensor> tensors) {
  DigestReader reader;
  for_each_batch(detail::split_into_chunks(detail::sizes_of(tensors), 1 << 16),
                 [&](std::span<const Slice> batch) { reader.read(executor, tensors, batch); });
  return reader.digest();
}

void plant_fault(const Executor& executor, std::span<const Tensor> tensors) {
  while (!tensors.empty() && tensors.back().size() == 0)
    tensors = tensors.first(tensors.size() - 1);
  if (tensors.empty()) return;
  const Slice victim{.offset = tensors.back().size() - 1,
                     .tensor = static_cast<std::int32_t>(tensors.size() - 1),
                     .count = 1};
  Array value;
  download(executor, tensors, victim, value);
  if (std::isnan(reference::values_of<double>(value)[0])) {
    std::ranges::fill(value.bytes, std::byte{0});
  } else {
    value.bytes[0] ^= std::byte{1};
  }
  executor.upload(start_of(tensors, victim), value.bytes.data(), value.bytes.size());
}

CheckResult check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                         std::int64_t slice_length, const Twin& twin, const std::string& my_fault) {
  const Ranks& ranks = job.ranks();
  const std::vector<Slice> slices =
      detail::split_into_chunks(detail::sizes_of(arrays.front().tensors), slice_length);
  ranks.run_or_fail_all([&] {
    if (job.options().faulty_rank == ranks.rank())
      plant_fault(job.executor(), arrays.front().tensors);
  });

  const auto check = [&](bool in_turns) {
    std::vector<DigestReader> readers(arrays.size());
    Fault fault{my_fault};
    const auto check_batch = [&](std::span<const Slice> batch) {
      for (std::size_t a = 0; a < arrays.size(); ++a)
        readers[a].read(job.executor(), arrays[a].tensors, batch);
      std::vector<Fault> faults(batch.size());
      parallel_for(std::ssize(faults), [&](std::int64_t i) {
        const Slice& slice = batch[i];
        if (in_turns && (&slice - slices.data()) % ranks.size() != ranks.rank()) return;
        std::vector<Array> expected = twin(slice);
        for (std::size_t a = 0; a < arrays.size(); ++a)
          faults[i].add(
              compare(arrays[a].name, slice, readers[a].part(i), std::move(expected.at(a))));
      });
      for (const Fault& found : faults) fault.add(found);
    };
    ranks.run_or_fail_all([&] { for_each_batch(slices, check_batch); });
    return compare_ranks(job, fault, readers);
  };
  const CheckResult checked = check(true);
  return checked.fault.empty() || ranks.size() == 1 || ranks.size() > most_ranks_recounted
             ? checked
             : check(false);
}

}  // namespace fusedstep::suite
