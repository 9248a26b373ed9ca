#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <random>
#include <system_error>

#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>

namespace fusedstep::results {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_error() { return std::generic_category().message(errno); }

fs::path behind_links(fs::path path) {
  constexpr int max_links = 40;
  std::error_code ignored;
  for (int link = 0; link < max_links && fs::is_symlink(path, ignored); ++link) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  return path;
}

/// A new file beside `target`, removed again unless it has been renamed.
struct Temporary {
  explicit Temporary(const fs::path& target)
      : path(target.parent_path() / fmt::format(".fusedstep-{:08x}.tmp", std::random_device()())),
        file(std::fopen(path.c_str(), "wx")) {}
  ~Temporary() {
    if (file) unlink(path.c_str());
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  fs::path path;
  File file;
};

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
  const Temporary trial(behind_links(path));
  if (!write_all(trial.file.get(), "\n")) bad_input("cannot write {}: {}", path, last_error());
}

void write_file(const std::string& path, std::string_view text) {
  const auto require = [&](bool done) {
    if (!done) throw std::runtime_error(fmt::format("cannot write {}: {}", path, last_error()));
  };
  if (is_stream(path)) {
    const File stream(std::fopen(path.c_str(), "a"));
    require(write_all(stream.get(), text));
    return;
  }
  const fs::path target = behind_links(path);
  const Temporary temporary(target);
  require(write_all(temporary.file.get(), text) && fsync(fileno(temporary.file.get())) == 0);
  std::error_code absent;
  const fs::perms permissions = fs::status(target, absent).permissions();
  if (!absent) fs::permissions(temporary.path, permissions, absent);
  require(std::rename(temporary.path.c_str(), target.c_str()) == 0);
}

void let_writes_fail() {
  for (const int signal : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(signal, SIG_IGN));
}

void print_aside(std::string_view text) { write_all(stderr, text); }

void print(std::string_view text) {
  if (!write_all(stdout, text))
    throw std::runtime_error("cannot write the output: " + last_error());
}

}  // namespace fusedstep::results
