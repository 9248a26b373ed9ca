#include <algorithm>
#include <cerrno>
#include <list>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/suite/checkpoint/bulk_read.hpp>
#include <fusedstep/suite/checkpoint/checksum.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

void BulkRead::add(std::int64_t position, std::span<std::byte> bytes, std::int64_t offset,
                   std::uint64_t& sum) {
  constexpr std::int64_t most = 256 << 10;  // Still in a cache when its checksum is taken.
  for (std::int64_t done = 0; done < std::ssize(bytes); done += most) {
    blocks_.push_back({position + done,
                       bytes.subspan(done, std::min(most, std::ssize(bytes) - done)), offset + done,
                       &sum});
  }
}

void BulkRead::Stretch::read() {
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
    block.found = checksum_of(block.bytes, block.offset);
  }
}

void BulkRead::run(const Executor& executor, const std::string& path) {
  constexpr std::int64_t most_threads = 16;
  std::ranges::sort(blocks_, {}, &Block::position);
  const std::int64_t threads =
      std::min({std::ssize(blocks_), most_threads, std::int64_t{executor.concurrency()}});
  if (threads == 0) return;
  std::list<Descriptor> files;  // The system reads ahead for each.
  std::vector<Stretch> stretches;
  for (std::int64_t i = 0; i < threads; ++i) {
    const std::size_t first = blocks_.size() * i / threads;
    stretches.push_back(
        {std::span(blocks_).subspan(first, blocks_.size() * (i + 1) / threads - first),
         files.emplace_back(path, O_RDONLY).get()});
  }

  Stretch* const all = stretches.data();
  const auto loop = [](const void* erased, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) (*static_cast<Stretch* const*>(erased))[i].read();
  };
  detail::run_shares({executor, "fusedstep::checkpoint::read", std::ssize(stretches)}, loop,
                     static_cast<const void*>(&all));
  for (const Stretch& stretch : stretches) {
    if (stretch.error != 0)
      throw Damaged(detail::concat("it cannot be read (",
                                   std::generic_category().message(stretch.error), ')'));
  }
  for (const Block& block : blocks_) *block.sum += block.found;
}

}  // namespace fusedstep::checkpoint
