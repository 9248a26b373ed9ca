#include <filesystem>
#include <system_error>

#include <fcntl.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>

namespace fusedstep::checkpoint {
namespace {

namespace fs = std::filesystem;

std::string with_first_line(std::uint64_t fingerprint, const std::string& history) {
  const std::uint64_t checksum =
      fingerprint + detail::array_checksum(std::as_bytes(std::span(history)), 0);
  return detail::concat("fusedstep-checkpoint-history/1 ", checksum, '\n', history);
}

}  // namespace

std::string history_path(const std::string& checkpoint_path) {
  fs::path path = checkpoint_path;
  if (path.extension() == ".staged") path.replace_extension();
  return path.replace_extension(".history");
}

std::uint64_t fingerprint_of(const Header& header) {
  auto sum = static_cast<std::uint64_t>(header.step);
  // The format defines the sum without this group. Any other array may count, since the writer
  // and the reader both see the header of the same file.
  constexpr std::string_view excluded_group = "residuals/";
  for (std::size_t row = 0; row < header.arrays.size(); ++row)
    sum += header.arrays.path(row).starts_with(excluded_group) ? 0 : header.arrays.checksum(row);
  return sum;
}

void write_history(const std::string& written, const std::string& checkpoint_path,
                   std::uint64_t fingerprint, const std::string& history) {
  if (history.empty()) {
    fs::remove(history_path(checkpoint_path));
    return;
  }
  const std::string temporary = history_path(written);
  const FileDescriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL,
                            static_cast<unsigned>(fs::status(written).permissions()));
  file.write_at_start(with_first_line(fingerprint, history));
  file.sync();
  durable_rename(temporary, history_path(checkpoint_path));
}

std::string read_history(const std::string& checkpoint_path, const Header& header) {
  const std::string path = history_path(checkpoint_path);
  if (std::error_code absent; header.part > 0 || !fs::is_regular_file(path, absent)) return "";
  std::string content;
  try {
    content = FileDescriptor(path, O_RDONLY).read_all();
  } catch (const std::system_error& error) {
    detail::refuse("cannot read ", path, ": ", error.code().message());
  }
  std::string history = content.substr(content.find('\n') + 1);
  if (content != with_first_line(fingerprint_of(header), history)) {
    throw Damaged(detail::concat("the checksum of its history, ", path,
                                 ", does not hold (delete that file to go on without it)"));
  }
  return history;
}

}  // namespace fusedstep::checkpoint
