#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <list>
#include <system_error>

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>
#include <fusedstep/suite/checkpoint/parallel_read.hpp>
#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

void ParallelRead::add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
                       std::uint64_t& sum) {
  // A batch of this size is still in a cache when its checksums are taken.
  constexpr std::int64_t most = 256 << 10;
  for_each_block({.bytes = std::ssize(bytes)}, most, [&](Extent part) {
    const auto can_join = [&](const Batch& last) {
      return last.position + last.bytes == position + part.offset &&
             last.bytes + part.bytes <= most && last.blocks < IOV_MAX;
    };
    if (batches_.empty() || !can_join(batches_.back()))
      batches_.push_back({.position = position + part.offset, .first_block = blocks_.size()});
    ++batches_.back().blocks;
    batches_.back().bytes += part.bytes;
    blocks_.push_back({.bytes = bytes.subspan(part.offset, part.bytes),
                       .offset = offset + part.offset,
                       .sum = &sum});
  });
}

void ParallelRead::ThreadWork::read() {
  posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
  for (const Batch& batch : batches) {
    if (error == 0) read_batch(batch);
  }
}

void ParallelRead::ThreadWork::read_batch(const Batch& batch) {
  const std::span<Block> blocks = all_blocks.subspan(batch.first_block, batch.blocks);
  std::array<iovec, IOV_MAX> targets;
  // A call may read less than it is asked for. The next one then skips what has been read.
  for (std::int64_t done = 0; done < batch.bytes;) {
    auto skip = static_cast<std::size_t>(done);
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const std::span rest = blocks[i].bytes.subspan(std::min(skip, blocks[i].bytes.size()));
      targets[i] = {.iov_base = rest.data(), .iov_len = rest.size()};
      skip -= blocks[i].bytes.size() - rest.size();
    }
    const ssize_t got =
        preadv(descriptor, targets.data(), static_cast<int>(blocks.size()), batch.position + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) {
      error = got < 0 ? errno : ENODATA;
      return;
    }
    done += got;
  }
  for (Block& block : blocks) block.checksum = detail::array_checksum(block.bytes, block.offset);
}

void ParallelRead::run(const Executor& executor, const std::string& path) {
  constexpr std::int64_t most_threads = 16;
  if (batches_.empty()) return;
  const Executor host = executor.on_host() ? executor : detail::any_host_executor();
  const std::int64_t threads =
      std::min({std::ssize(batches_), most_threads, std::int64_t{host.concurrency()}});
  // Each thread has its own descriptor, since the system reads ahead by descriptor.
  std::list<FileDescriptor> files;
  std::vector<ThreadWork> work;
  work.reserve(threads);
  for (std::int64_t i = 0; i < threads; ++i) {
    const std::size_t first = batches_.size() * i / threads;
    const std::size_t end = batches_.size() * (i + 1) / threads;
    work.push_back({.batches = std::span(batches_).subspan(first, end - first),
                    .all_blocks = blocks_,
                    .descriptor = files.emplace_back(path, O_RDONLY).get()});
  }

  ThreadWork* const all = work.data();
  const auto loop = [](const void* erased, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) (*static_cast<ThreadWork* const*>(erased))[i].read();
  };
  detail::run_partitioned({host, "fusedstep::checkpoint::read", std::ssize(work)}, loop,
                          static_cast<const void*>(&all));
  for (const ThreadWork& one_thread : work) {
    if (one_thread.error != 0)
      throw Damaged(detail::concat("it cannot be read (",
                                   std::generic_category().message(one_thread.error), ')'));
  }
  for (const Block& block : blocks_) *block.sum += block.checksum;
}

}  // namespace fusedstep::checkpoint
