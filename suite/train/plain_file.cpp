#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/models/synthetic.hpp>
#include <fusedstep/suite/train/plain_file.hpp>

namespace fusedstep::suite {
namespace {

constexpr std::int64_t plain_block = 4 << 20;

template <class Transfer>
void transfer_all(const std::string& path, std::int64_t bytes, const Transfer& transfer) {
  while (bytes > 0) {
    const ssize_t moved = transfer(std::min(bytes, plain_block));
    if (moved <= 0) throw std::system_error(moved < 0 ? errno : EIO, std::generic_category(), path);
    bytes -= moved;
  }
}

}  // namespace

PlainFile::PlainFile(std::string path)
    : path_(std::move(path)), buffer_(plain_block / sizeof(float)) {
  fill_random({0, Purpose::weights, 0}, 0, buffer_);  // Some disks compress zeros.
}

void PlainFile::write(std::int64_t bytes) const {
  const checkpoint::FileDescriptor file(path_ + ".new", O_WRONLY | O_CREAT | O_TRUNC);
  transfer_all(path_, bytes,
               [&](std::int64_t count) { return ::write(file.get(), buffer_.data(), count); });
  file.sync();
  checkpoint::durable_rename(path_ + ".new", path_);
}

void PlainFile::read(std::int64_t bytes) {
  const checkpoint::FileDescriptor file(path_, O_RDONLY);
  transfer_all(path_, bytes,
               [&](std::int64_t count) { return ::read(file.get(), buffer_.data(), count); });
}

void drop_from_cache(const std::string& path) {
  posix_fadvise(checkpoint::FileDescriptor(path, O_RDONLY).get(), 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace fusedstep::suite
