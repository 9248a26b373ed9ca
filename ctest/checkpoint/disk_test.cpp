// Tests that locking and reserving space cope with the answers of other file systems.
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fusedstep/suite/checkpoint/disk.hpp>

namespace {

int next_fallocate_error = 0;

}  // namespace

/// Replaces the C library's `fallocate`, so that a test can have it fail once.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int fallocate(int descriptor, int mode, off_t offset, off_t bytes) {
  if (next_fallocate_error == 0)
    return static_cast<int>(syscall(SYS_fallocate, descriptor, mode, offset, bytes));
  errno = std::exchange(next_fallocate_error, 0);
  return -1;
}

namespace fusedstep::test {
namespace {

using checkpoint::FileDescriptor;

class Disk : public testing::Test {
 protected:
  void TearDown() override { unlink(path.c_str()); }

  std::string path = testing::TempDir() + "fusedstep-disk-" + std::to_string(getpid());
  FileDescriptor file{path, O_RDWR | O_CREAT};
};

TEST_F(Disk, ReservingFailsOnlyIfWritingWould) {
  constexpr int old_lustre_enotsupp = 524;
  for (const int error : {EOPNOTSUPP, ENOSYS, EINVAL, EINTR, old_lustre_enotsupp}) {
    next_fallocate_error = error;
    EXPECT_NO_THROW(file.reserve(100)) << error;
  }
  for (const int error : {ENOSPC, EDQUOT, EFBIG, EIO}) {
    next_fallocate_error = error;
    EXPECT_THROW(file.reserve(100), std::system_error) << error;
  }
}

TEST_F(Disk, TheLockIsOfFcntlAndOutlivesOtherDescriptors) {
  ASSERT_EQ(file.try_lock(), FileDescriptor::Locking::got);
  EXPECT_EQ(FileDescriptor(path, O_RDWR).try_lock(), FileDescriptor::Locking::busy);
  const FileDescriptor other(path, O_RDWR);
  EXPECT_NE(lockf(other.get(), F_TLOCK, 0), 0);
}

}  // namespace
}  // namespace fusedstep::test
