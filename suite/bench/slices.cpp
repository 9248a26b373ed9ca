#include <utility>

#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/suite/bench/slices.hpp>

namespace fusedstep::suite {
namespace {

using reference::Array;

constexpr std::int64_t batch_values = 1 << 21;

/// Each slice allocates and frees about a megabyte, which glibc would hand back to the system every
/// time. Freeing one large block raises its threshold for that to twice the block's size.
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
  canonicalize_nans(to);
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

std::vector<std::vector<double>> map_slices(
    const Job& job, std::span<const Slice> slices,
    const std::function<std::vector<double>(const Slice&)>& measure, Threads threads) {
  const Ranks& ranks = job.ranks();
  using Lists = std::vector<std::vector<double>>;
  Lists mine((std::ssize(slices) + ranks.size() - 1 - ranks.rank()) / ranks.size());
  ranks.run_or_fail_all([&] {
    const auto take = [&](std::int64_t i) {
      mine[i] = measure(slices[i * ranks.size() + ranks.rank()]);
    };
    if (threads == Threads::all) parallel_for(std::ssize(mine), take);
    for (std::int64_t i = 0; threads == Threads::one && i < std::ssize(mine); ++i) take(i);
  });
  Lists all(slices.size());
  const std::vector<std::string> messages = ranks.gather(detail::serialize(mine));
  for (std::size_t rank = 0; rank < messages.size(); ++rank) {
    auto theirs = detail::deserialize<Lists>(messages[rank]);
    for (std::size_t i = 0; i < theirs.size(); ++i)
      all[i * messages.size() + rank] = std::move(theirs[i]);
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
