#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/scratch.hpp>

namespace fusedstep::results {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_error() { return std::generic_category().message(errno); }

/// Follows symbolic links. Unlike `fs::canonical`, it accepts a target that does not exist yet.
fs::path follow_links(fs::path path) {
  constexpr int max_links = 40;
  std::error_code ignored;
  for (int link = 0; link < max_links && fs::is_symlink(path, ignored); ++link) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

/// Gives a new file the group and permissions of the one that it is to replace.
void take_permissions(int descriptor, const struct stat& earlier) {
  const bool has_group = fchown(descriptor, static_cast<uid_t>(-1), earlier.st_gid) == 0;
  fchmod(descriptor, earlier.st_mode & (has_group ? 0777 : 0707));
}

/// A temporary file in the folder of `target`, with the permissions of `target` if that exists. The
/// destructor removes it unless it has been renamed.
struct Temporary {
  explicit Temporary(const fs::path& target)
      : name(target.parent_path() / fmt::format(".fusedstep-{:08x}{:08x}.tmp",
                                                std::random_device()(), std::random_device()())) {
    struct stat earlier{};
    const bool replaces = stat(target.c_str(), &earlier) == 0;
    const int descriptor =
        open(name.path().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (descriptor < 0) return;
    // Some file systems have no permissions. Where this fails, the file stays private.
    if (replaces) take_permissions(descriptor, earlier);
    file.reset(fdopen(descriptor, "w"));
  }

  ScratchPath name;
  File file;
};

/// Distinguishes a file from any other that is later given its name.
std::array<std::int64_t, 3> identity_of(const struct stat& file) {
  return {static_cast<std::int64_t>(file.st_ino), file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
}

/// Renames `target` to the first free name of NAME.1.EXT, NAME.2.EXT and so on, unless it is
/// absent, empty or has the identity `own`. Returns false on failure.
bool move_aside(const fs::path& target, const std::array<std::int64_t, 3>& own) {
  struct stat found{};
  if (stat(target.c_str(), &found) != 0 || found.st_size == 0 || identity_of(found) == own)
    return true;
  for (int number = 1;; ++number) {
    const fs::path aside = fs::path(target).replace_extension(
        fmt::format("{}{}", number, target.extension().string()));
    const File reserved(std::fopen(aside.c_str(), "wx"));
    if (!reserved && errno == EEXIST) continue;
    if (!reserved || std::rename(target.c_str(), aside.c_str()) != 0) return false;
    print_to_stderr(
        fmt::format("fusedstep: kept the earlier {} as {}\n", target.string(), aside.string()));
    return true;
  }
}

bool write_all(std::FILE* file, std::string_view text) {
  return file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size() &&
         std::fflush(file) == 0;
}

}  // namespace

std::string read_file(const std::string& path, std::int64_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) bad_input("cannot read {}: {}", path, last_error());
  std::string text;
  std::array<char, 65536> piece{};
  while (const std::size_t bytes = std::fread(piece.data(), 1, piece.size(), file.get())) {
    text.append(piece.data(), bytes);
    if (std::ssize(text) > max_bytes) {
      bad_input("{} is longer than the limit of {} MiB", path, max_bytes >> 20);
    }
  }
  if (std::ferror(file.get()) != 0) bad_input("cannot read {}: {}", path, last_error());
  return text;
}

bool is_stream(const std::string& path) {
  std::error_code ignored;
  // Standard output may be redirected to an ordinary file, which must not be replaced under it.
  return fs::is_other(path, ignored) || path == standard_output || path == "/dev/stderr" ||
         path.starts_with("/dev/fd/");
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (path.empty()) bad_input("the output path is empty");
  if (fs::is_directory(path, ignored)) bad_input("cannot write {}: it is a folder", path);
  if (access(path.c_str(), W_OK) != 0 && (errno != ENOENT || path.starts_with("/dev/fd/"))) {
    bad_input("cannot write {}: {}", path, last_error());
  }
  if (is_stream(path)) return;
  const Temporary trial(follow_links(path));
  if (!write_all(trial.file.get(), "\n")) bad_input("cannot write {}: {}", path, last_error());
}

void write_file(const std::string& path, std::string_view text) {
  OutputFile(path, /*keep_earlier=*/false).write(text);
}

void OutputFile::write(std::string_view text) {
  write_in_pieces([&](const auto& append) { append(text); });
}

void OutputFile::write_in_pieces(const FileContents& contents) {
  const auto require = [&](bool done) {
    if (!done) throw std::runtime_error(fmt::format("cannot write {}: {}", path_, last_error()));
  };
  const auto fill = [&](std::FILE* file) {
    require(file != nullptr);
    contents([&](std::string_view piece) { require(write_all(file, piece)); });
  };
  if (is_stream(path_)) {
    const File stream(std::fopen(path_.c_str(), "a"));
    fill(stream.get());
    return;
  }
  const fs::path target = follow_links(path_);
  const Temporary temporary(target);
  fill(temporary.file.get());
  require(fsync(fileno(temporary.file.get())) == 0);
  if (keep_earlier_) require(move_aside(target, last_written_));
  require(std::rename(temporary.name.path().c_str(), target.c_str()) == 0);
  struct stat written{};
  if (fstat(fileno(temporary.file.get()), &written) == 0) last_written_ = identity_of(written);
}

void ignore_write_signals() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
}

void print_to_stderr(std::string_view text) { write_all(stderr, text); }

void print(std::string_view text) {
  if (!write_all(stdout, text))
    throw std::runtime_error("cannot write the output: " + last_error());
}

}  // namespace fusedstep::results
