#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <fusedstep/suite/checkpoint/disk.hpp>

namespace fusedstep::checkpoint {

Descriptor::Descriptor(std::string path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail(errno);
}

Descriptor::~Descriptor() { close(descriptor_); }

void Descriptor::fail(int code) const {
  throw std::system_error(code, std::generic_category(), path_);
}

void Descriptor::sync() const {
  // Some file systems cannot sync a folder.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail(errno);
}

void Descriptor::start_writing_back() const {
  sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
}

void Descriptor::reserve(std::int64_t bytes) const {
  while (fallocate(descriptor_, 0, 0, bytes) != 0) {
    if (errno == EOPNOTSUPP || errno == ENOSYS) return;
    if (errno != EINTR) fail(errno);
  }
}

void Descriptor::require_room(std::int64_t bytes) const {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_less(limit.rlim_cur, bytes)) fail(EFBIG);
  struct statvfs disk{};
  // One that reports no size has no limit that is known.
  if (fstatvfs(descriptor_, &disk) == 0 && disk.f_blocks > 0 &&
      std::cmp_less(disk.f_bfree * disk.f_frsize, bytes))
    fail(ENOSPC);
}

Descriptor::Locking Descriptor::try_lock() const {
  if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Locking::got;
  return errno == EWOULDBLOCK || errno == EINTR ? Locking::busy : Locking::unsupported;
}

void rename_for_good(const std::string& from, const std::string& to) {
  std::filesystem::rename(from, to);
  Descriptor(std::filesystem::path(to).parent_path(), O_RDONLY | O_DIRECTORY).sync();
}

}  // namespace fusedstep::checkpoint
