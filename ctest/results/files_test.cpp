#include <csignal>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <fusedstep/ctest/results/scratch.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/results/files.hpp>

namespace fusedstep::results {
namespace {

using testing::HasSubstr;

class Files : public test::WithFolder {};

TEST_F(Files, AFailedWriteKeepsTheOldFile) {
  write_file(path("report"), "old");
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{1000, usual.rlim_max};
  ASSERT_NE(std::signal(SIGXFSZ, SIG_IGN), SIG_ERR);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tight), 0);
  EXPECT_THROW(write_file(path("report"), std::string(2000, 'x')), std::runtime_error);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
  EXPECT_EQ(read_file(path("report"), 100), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, ALinkIsFollowedAndNotReplaced) {
  std::filesystem::create_symlink("target", path("link"));
  write_file(path("link"), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(path("link")));
  EXPECT_EQ(read_file(path("target"), 100), "new");
}

TEST_F(Files, TryingAPathLeavesNothingBehind) {
  require_writable(path("report"));
  EXPECT_THAT(test::refusal_of([&] { require_writable(path("no/report")); }),
              HasSubstr("No such file"));
  EXPECT_THAT(test::refusal_of([&] { require_writable(path("")); }), HasSubstr("it is a folder"));
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Files, AFileBeyondTheLimitIsRefused) {
  write_file(path("long"), std::string((1 << 20) + 1, ' '));
  EXPECT_THAT(test::refusal_of([&] { read_file(path("long"), 1 << 20); }),
              HasSubstr("limit of 1 MiB"));
}

}  // namespace
}  // namespace fusedstep::results
