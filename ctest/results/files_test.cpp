#include <csignal>

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <fusedstep/ctest/results/scratch.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/scratch.hpp>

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

TEST_F(Files, APrivateFileIsNeverOpenToOthers) {
  namespace fs = std::filesystem;
  write_file(path("report"), "old");
  const fs::perms only_owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path("report"), only_owner);
  // The limit's signal kills the writer in the middle of the text, and so leaves the temporary
  // file.
  const auto die_writing = [&] {
    umask(0);
    const rlimit tight{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &tight);
    static_cast<void>(std::signal(SIGXFSZ, [](int /*signal*/) { _exit(3); }));
    write_file(path("report"), std::string(2000, 'x'));
  };
  EXPECT_EXIT(die_writing(), testing::ExitedWithCode(3), "");
  write_file(path("report"), "new");
  EXPECT_EQ(file_count(), 2);
  for (const auto& file : fs::directory_iterator(path("")))
    EXPECT_EQ(file.status().permissions(), only_owner) << file.path();
}

TEST_F(Files, ASignalThatEndsTheProcessRemovesItsScratch) {
  write_file(path("kept"), "mine");
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR1}) {
    const auto die_working = [&] {
      static_cast<void>(std::signal(signal, SIG_DFL));
      const ScratchPath folder(path("scratch"));
      std::filesystem::create_directories(path("scratch/inner"));
      std::filesystem::create_directory_symlink(path(""), path("scratch/link"));
      write_file(path("scratch/inner/file"), "text");
      static_cast<void>(std::raise(signal));
    };
    EXPECT_EXIT(die_working(), testing::KilledBySignal(signal), "");
    EXPECT_EQ(file_count(), 1);
  }
}

TEST_F(Files, ADefaultNameKeepsWhatAnotherJobWritesMeanwhile) {
  OutputFile report(path("r.json"), /*keep_earlier=*/true);
  report.write("first case");
  report.write("two cases");
  EXPECT_EQ(file_count(), 1);
  write_file(path("other"), "another job");
  std::filesystem::rename(path("other"), path("r.json"));
  report.write("all cases");
  EXPECT_EQ(read_file(path("r.1.json"), 100), "another job");
  EXPECT_EQ(read_file(path("r.json"), 100), "all cases");
}

TEST_F(Files, AFileBeyondTheLimitIsRefused) {
  write_file(path("long"), std::string((1 << 20) + 1, ' '));
  EXPECT_THAT(test::refusal_of([&] { read_file(path("long"), 1 << 20); }),
              HasSubstr("limit of 1 MiB"));
}

}  // namespace
}  // namespace fusedstep::results
