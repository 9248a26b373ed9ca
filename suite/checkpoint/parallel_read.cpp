#include <algorithm>
#include <cerrno>
#include <list>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>
#include <fusedstep/suite/checkpoint/parallel_read.hpp>

namespace fusedstep::checkpoint {

void ParallelRead::add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
                       std::uint64_t& sum) {
  // A block of this size is still in a cache when its checksum is taken.
  constexpr std::int64_t most = 256 << 10;
  for (std::int64_t done = 0; done < std::ssize(bytes); done += most) {
    blocks_.push_back({.position = position + done,
                       .bytes = bytes.subspan(done, std::min(most, std::ssize(bytes) - done)),
                       .offset = offset + done,
                       .sum = &sum});
  }
}

void ParallelRead::ThreadWork::read() {
  posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
  for (Block& block : blocks) {
    for (std::int64_t done = 0; done < std::ssize(block.bytes);) {
      const ssize_t got =
          pread(descriptor, &block.bytes[done], block.bytes.size() - done, block.position + done);
      if (got < 0 && errno == EINTR) continue;
      if (got <= 0) {
        error = got < 0 ? errno : ENODATA;
        return;
      }
      done += got;
    }
    block.checksum = detail::array_checksum(block.bytes, block.offset);
  }
}

void ParallelRead::run(const Executor& executor, const std::string& path) {
  constexpr std::int64_t most_threads = 16;
  std::ranges::sort(blocks_, {}, &Block::position);
  const std::int64_t threads =
      std::min({std::ssize(blocks_), most_threads, std::int64_t{executor.concurrency()}});
  if (threads == 0) return;
  std::list<FileDescriptor>
      files;  // One for each thread, since the system reads ahead by descriptor.
  std::vector<ThreadWork> work;
  for (std::int64_t i = 0; i < threads; ++i) {
    const std::size_t first = blocks_.size() * i / threads;
    work.push_back(
        {.blocks = std::span(blocks_).subspan(first, blocks_.size() * (i + 1) / threads - first),
         .descriptor = files.emplace_back(path, O_RDONLY).get()});
  }

  ThreadWork* const all = work.data();
  const auto loop = [](const void* erased, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) (*static_cast<ThreadWork* const*>(erased))[i].read();
  };
  detail::run_partitioned({executor, "fusedstep::checkpoint::read", std::ssize(work)}, loop,
                          static_cast<const void*>(&all));
  for (const ThreadWork& one_thread : work) {
    if (one_thread.error != 0)
      throw Damaged(detail::concat("it cannot be read (",
                                   std::generic_category().message(one_thread.error), ')'));
  }
  for (const Block& block : blocks_) *block.sum += block.checksum;
}

}  // namespace fusedstep::checkpoint
