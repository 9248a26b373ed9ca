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

constexpr std::int64_t batch_values = 1 << 21;
/// After a fault, each of so many ranks compares everything, to count and place the wrong values.
constexpr int most_ranks_recounted = 16;

/// Each slice allocates and frees about a megabyte, which glibc would hand back to the system every
/// time. Once it has seen a large block freed, it keeps twice as much.
void keep_freed_memory() {
  void* volatile block = ::operator new(16 << 20);
  ::operator delete(block);
}

/// Gives `use` consecutive runs of slices, each of about `batch_values`.
void for_each_batch(std::span<const Slice> slices,
                    const std::function<void(std::span<const Slice>)>& use) {
  keep_freed_memory();
  while (!slices.empty()) {
    std::size_t taken = 0;
    for (std::int64_t values = 0; taken < slices.size() && values < batch_values; ++taken)
      values += slices[taken].count;
    use(slices.first(taken));
    slices = slices.subspan(taken);
  }
}

/// Threads may copy to and from host memory, but only one may talk to a device.
void for_each_transfer(const Executor& executor, std::int64_t count,
                       const std::function<void(std::int64_t)>& transfer) {
  if (executor.on_host()) {
    parallel_for(count, transfer);
  } else {
    for (std::int64_t i = 0; i < count; ++i) transfer(i);
  }
}

std::byte* start_of(std::span<const Tensor> tensors, const Slice& slice) {
  const Tensor& tensor = tensors[slice.tensor];
  return static_cast<std::byte*>(tensor.data()) + byte_size(tensor.type(), slice.offset);
}

void download(const Executor& executor, std::span<const Tensor> tensors, const Slice& slice,
              Array& to) {
  to.type = tensors[slice.tensor].type();
  to.size = slice.count;
  to.bytes.resize(byte_size(to.type, to.size));
  executor.download(to.bytes.data(), start_of(tensors, slice), to.bytes.size());
  make_nans_plain(to);
}

/// One array's values on the host, a batch at a time, and the digest of all that have passed.
class Reader {
 public:
  Reader() { XXH3_64bits_reset(&hash_); }

  void read(const Executor& executor, const CheckedArray& array, std::span<const Slice> batch) {
    parts_.assign(batch.size(), {});
    for_each_transfer(executor, std::ssize(batch), [&](std::int64_t i) {
      download(executor, array.tensors, batch[i], parts_[i]);
    });
    for (const Array& part : parts_)
      XXH3_64bits_update(&hash_, part.bytes.data(), part.bytes.size());
  }

  const Array& part(std::size_t slice) const { return parts_[slice]; }
  std::string digest() const { return fmt::format("{:016x}", XXH3_64bits_digest(&hash_)); }

 private:
  XXH3_state_t hash_{};
  std::vector<Array> parts_;
};

/// The value that holds a byte, and its bits.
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
  make_nans_plain(expected);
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

/// Flips the lowest bit of the last value. That would leave a NaN one, so it becomes 0.
void plant_fault(const Executor& executor, const CheckedArray& array, const Slice& last) {
  const Slice victim{last.offset + last.count - 1, last.tensor, 1};
  Array value;
  download(executor, array.tensors, victim, value);
  if (std::isnan(reference::values_of<double>(value)[0])) {
    std::ranges::fill(value.bytes, std::byte{0});
  } else {
    value.bytes[0] ^= std::byte{1};
  }
  executor.upload(start_of(array.tensors, victim), value.bytes.data(), value.bytes.size());
}

Verdict compare_ranks(const Job& job, const Fault& my_fault, const std::vector<Reader>& readers) {
  Verdict verdict{readers.front().digest(), ""};
  std::string my_digests;
  for (const Reader& reader : readers) my_digests += reader.digest();
  const std::vector<std::string> faults = job.ranks().gather(my_fault.text);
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
  for (const std::int64_t values : detail::gather(*job.ranks().transport(), my_fault.values))
    verdict.wrong_values += values;
  if (!verdict.fault.empty())
    verdict.wrong_values = std::max<std::int64_t>(verdict.wrong_values, 1);
  return verdict;
}

}  // namespace

void fill_tensors(const Executor& executor, std::span<const Tensor> tensors,
                  const std::function<reference::Values(const Slice&)>& make) {
  const std::vector<Slice> slices = detail::split_into_chunks(detail::sizes_of(tensors), 1 << 14);
  for_each_batch(slices, [&](std::span<const Slice> batch) {
    std::vector<Array> staged(batch.size());
    const auto upload = [&](std::int64_t i) {
      const Array part = std::move(staged[i]);
      executor.upload(start_of(tensors, batch[i]), part.bytes.data(), part.bytes.size());
    };
    parallel_for(std::ssize(batch), [&](std::int64_t i) {
      staged[i] = reference::array_of(make(batch[i]), tensors[batch[i].tensor].type());
      if (executor.on_host()) upload(i);
    });
    for (std::int64_t i = 0; !executor.on_host() && i < std::ssize(batch); ++i) upload(i);
  });
}

std::vector<std::vector<double>> survey(
    const Job& job, std::span<const Slice> slices,
    const std::function<std::vector<double>(const Slice&)>& measure) {
  const Ranks& ranks = job.ranks();
  const auto share_of = [&](std::int64_t rank) {
    return (std::ssize(slices) + ranks.size() - 1 - rank) / ranks.size();
  };
  std::vector<std::vector<double>> mine(share_of(ranks.rank()));
  ranks.agree([&] {
    parallel_for(std::ssize(mine), [&](std::int64_t i) {
      mine[i] = measure(slices[i * ranks.size() + ranks.rank()]);
    });
  });
  std::string message;
  for (const std::vector<double>& numbers : mine)
    message.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double));

  const std::vector<std::string> messages = ranks.gather(message);
  std::vector<std::vector<double>> all(slices.size());
  for (std::int64_t i = 0; i < std::ssize(all); ++i) {
    const std::string& theirs = messages[i % ranks.size()];
    const std::size_t bytes = theirs.size() / share_of(i % ranks.size());
    all[i].resize(bytes / sizeof(double));
    theirs.copy(reinterpret_cast<char*>(all[i].data()), bytes, i / ranks.size() * bytes);
  }
  return all;
}

std::vector<double> sum_over_slices(
    const Job& job, std::span<const Tensor> tensors, std::size_t count,
    const std::function<std::vector<double>(const Slice&, const reference::Values&)>& measure) {
  const std::vector<Slice> all = detail::split_into_chunks(detail::sizes_of(tensors), 1 << 14);
  std::vector<Slice> mine;
  for (std::size_t i = job.ranks().rank(); i < all.size(); i += job.ranks().size())
    mine.push_back(all[i]);
  std::vector<double> sums(count * tensors.size());
  job.ranks().agree([&] {
    for_each_batch(mine, [&](std::span<const Slice> batch) {
      std::vector<Array> parts(batch.size());
      std::vector<std::vector<double>> numbers(batch.size());
      for_each_transfer(job.executor(), std::ssize(batch), [&](std::int64_t i) {
        download(job.executor(), tensors, batch[i], parts[i]);
      });
      parallel_for(std::ssize(batch), [&](std::int64_t i) {
        numbers[i] = measure(batch[i], reference::values_of<float>(parts[i]));
      });
      for (std::size_t i = 0; i < batch.size(); ++i) {
        for (std::size_t k = 0; k < count; ++k)
          sums[count * batch[i].tensor + k] += numbers[i].at(k);
      }
    });
  });
  return sums;
}

Verdict check_arrays(const Job& job, const std::vector<CheckedArray>& arrays,
                     std::int64_t slice_length, const Twin& twin, const std::string& my_fault) {
  const Ranks& ranks = job.ranks();
  const std::vector<Slice> slices =
      detail::split_into_chunks(detail::sizes_of(arrays.front().tensors), slice_length);
  ranks.agree([&] {
    if (job.options().faulty_rank == ranks.rank() && !slices.empty())
      plant_fault(job.executor(), arrays.front(), slices.back());
  });

  const auto check = [&](bool shared_out) {
    std::vector<Reader> readers(arrays.size());
    Fault fault{my_fault};
    const auto check_batch = [&](std::span<const Slice> batch) {
      for (std::size_t a = 0; a < arrays.size(); ++a)
        readers[a].read(job.executor(), arrays[a], batch);
      std::vector<Fault> faults(batch.size());
      parallel_for(std::ssize(faults), [&](std::int64_t i) {
        const Slice& slice = batch[i];
        if (shared_out && (&slice - slices.data()) % ranks.size() != ranks.rank()) return;
        std::vector<Array> expected = twin(slice);
        for (std::size_t a = 0; a < arrays.size(); ++a)
          faults[i].add(
              compare(arrays[a].name, slice, readers[a].part(i), std::move(expected.at(a))));
      });
      for (const Fault& found : faults) fault.add(found);
    };
    ranks.agree([&] { for_each_batch(slices, check_batch); });
    return compare_ranks(job, fault, readers);
  };
  const Verdict verdict = check(true);
  return verdict.fault.empty() || ranks.size() == 1 || ranks.size() > most_ranks_recounted
             ? verdict
             : check(false);
}

}  // namespace fusedstep::suite
