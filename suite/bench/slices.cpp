#include <string_view>
#include <utility>

#include <fusedstep/suite/bench/slices.hpp>

namespace fusedstep::suite {
namespace {

using reference::Array;

constexpr std::int64_t batch_values = 1 << 21;

/// Each slice allocates and frees about a megabyte, which glibc would hand back to the system every
/// time. Once it has seen a large block freed, it keeps twice as much.
void keep_freed_memory() {
  void* volatile block = ::operator new(16 << 20);
  ::operator delete(block);
}

}  // namespace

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
    const std::function<std::vector<double>(const Slice&)>& measure, Threads threads) {
  const Ranks& ranks = job.ranks();
  const auto share_of = [&](std::int64_t rank) {
    return (std::ssize(slices) + ranks.size() - 1 - rank) / ranks.size();
  };
  std::vector<std::vector<double>> mine(share_of(ranks.rank()));
  ranks.run_or_fail_all([&] {
    const auto take = [&](std::int64_t i) {
      mine[i] = measure(slices[i * ranks.size() + ranks.rank()]);
    };
    if (threads == Threads::all) parallel_for(std::ssize(mine), take);
    for (std::int64_t i = 0; threads == Threads::one && i < std::ssize(mine); ++i) take(i);
  });
  // For each slice, the count of its numbers and then those.
  std::vector<double> packed;
  for (const std::vector<double>& numbers : mine) {
    packed.push_back(static_cast<double>(numbers.size()));
    packed.insert(packed.end(), numbers.begin(), numbers.end());
  }
  const std::vector<std::string> messages = ranks.gather(
      std::string(reinterpret_cast<const char*>(packed.data()), packed.size() * sizeof(double)));

  std::vector<std::string_view> unread(messages.begin(), messages.end());
  std::vector<std::vector<double>> all(slices.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::string_view& theirs = unread[i % unread.size()];
    const auto read = [&](double* numbers, std::size_t count) {
      theirs.remove_prefix(theirs.copy(reinterpret_cast<char*>(numbers), count * sizeof(double)));
    };
    double count = 0;
    read(&count, 1);
    all[i].resize(static_cast<std::size_t>(count));
    read(all[i].data(), all[i].size());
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
  job.ranks().run_or_fail_all([&] {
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

}  // namespace fusedstep::suite
