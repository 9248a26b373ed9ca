#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/serializer.hpp>

namespace fusedstep::detail {

void BinaryWriter::begin_file(std::string_view format) { stream_ << format << "/1\n"; }

bool BinaryWriter::end_file() {
  write(checksum_.value());
  return !stream_.flush().fail();
}

void BinaryWriter::write_bytes(std::span<const std::byte> bytes) {
  checksum_.add(bytes);
  stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
}

void BinaryReader::begin_file(std::string_view format, std::string_view description) {
  const auto next_is = [&](std::string_view expected) {
    std::string found(expected.size(), '\0');
    return stream_.read(found.data(), std::ssize(found)) && found == expected;
  };
  if (!stream_) refuse("the stream of the saved state cannot be read; is its file open?");
  if (!next_is(format) || !next_is("/")) refuse("this is not ", description);
  if (!next_is("1\n")) refuse("the saved state is not of version 1, the one that this build reads");
}

void BinaryReader::end_file() {
  const std::uint64_t expected = checksum_.value();
  if (read_integer() != expected) refuse("the saved state is damaged: its checksum does not match");
}

std::uint64_t BinaryReader::read_integer() {
  std::uint64_t value = 0;
  read_bytes(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

void BinaryReader::read_bytes(std::span<std::byte> bytes) {
  if (!stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    refuse("the saved state is cut short or damaged");
  checksum_.add(bytes);
}

}  // namespace fusedstep::detail
