#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <fusedstep/suite/checkpoint/disk.hpp>

namespace fusedstep::checkpoint {

FileDescriptor::FileDescriptor(std::string path, int flags, unsigned mode)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) fail(errno);
}

FileDescriptor::~FileDescriptor() { close(descriptor_); }

void FileDescriptor::fail(int code) const {
  throw std::system_error(code, std::generic_category(), path_);
}

std::string FileDescriptor::read_all() const {
  std::string text;
  std::array<char, 16384> block{};
  while (const ssize_t bytes = pread(descriptor_, block.data(), block.size(), std::ssize(text))) {
    if (bytes < 0 && errno != EINTR) fail(errno);
    if (bytes > 0) text.append(block.data(), bytes);
  }
  return text;
}

void FileDescriptor::write_at_start(std::string_view text) const {
  for (std::int64_t done = 0; done < std::ssize(text);) {
    const ssize_t bytes = pwrite(descriptor_, &text[done], text.size() - done, done);
    if (bytes < 0 && errno != EINTR) fail(errno);
    if (bytes > 0) done += bytes;
  }
}

void FileDescriptor::sync() const {
  // Some file systems cannot sync a folder.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail(errno);
}

void FileDescriptor::start_writing_back() const {
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void FileDescriptor::reserve(std::int64_t bytes) const {
  while (fallocate(descriptor_, 0, 0, bytes) != 0) {
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO) fail(errno);
    // File systems without the call say so in many ways. Older Lustre gives the kernel's own 524.
    if (errno != EINTR) return;
  }
}

void FileDescriptor::require_space(std::int64_t bytes) const {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_less(limit.rlim_cur, bytes)) fail(EFBIG);
  struct statvfs disk{};
  // A file system that reports no size has no known limit.
  if (fstatvfs(descriptor_, &disk) == 0 && disk.f_blocks > 0 &&
      std::cmp_less(disk.f_bfree * disk.f_frsize, bytes))
    fail(ENOSPC);
}

FileDescriptor::Locking FileDescriptor::try_lock() const {
  struct flock whole_file{};
  whole_file.l_type = F_WRLCK;
  whole_file.l_whence = SEEK_SET;
  if (fcntl(descriptor_, F_OFD_SETLK, &whole_file) == 0) return Locking::got;
  const bool is_held = errno == EAGAIN || errno == EACCES || errno == EINTR;
  return is_held ? Locking::busy : Locking::unsupported;
}

void durable_rename(const std::string& from, const std::string& to) {
  std::filesystem::rename(from, to);
  FileDescriptor(std::filesystem::path(to).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace fusedstep::checkpoint
