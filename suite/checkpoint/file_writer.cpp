#include <fusedstep/suite/checkpoint/file_writer.hpp>
#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

void FileWriter::write(Location location, std::span<const std::byte> bytes) {
  // From this size on, a copy costs more than a call of HDF5.
  constexpr std::int64_t large_bytes = 128 << 10;
  if (std::ssize(bytes) >= large_bytes) {
    write_now(location, bytes);
    return;
  }
  if (location.offset != buffer_location_.offset + std::ssize(buffer_) ||
      location.dataset != buffer_location_.dataset || std::ssize(buffer_) >= block_bytes) {
    flush();
    buffer_location_ = location;
  }
  buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
}

void FileWriter::finish() {
  flush();
  file_.close();
  descriptor_.sync();
}

void FileWriter::write_now(Location location, std::span<const std::byte> bytes) {
  file_.write(location.dataset, location.offset, bytes);
  if (std::ssize(bytes) >= block_bytes) descriptor_.start_writing_back();
}

void FileWriter::flush() {
  if (!buffer_.empty()) write_now(buffer_location_, buffer_);
  buffer_.clear();
}

}  // namespace fusedstep::checkpoint
