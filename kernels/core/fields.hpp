#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <istream>
#include <ostream>
#include <span>
#include <string>
#include <string_view>

#include <fusedstep/kernels/core/error.hpp>

// The binary streams in which state is saved: a line that names the format, fields, and a checksum.
namespace fusedstep::detail {

static_assert(std::endian::native == std::endian::little);

/// A checksum of fields. Each round is one to one, so a change within one word always shows.
class Checksum {
 public:
  void add(std::span<const std::byte> field) {
    for (std::size_t at = 0; at < field.size(); at += sizeof(sum_)) {
      std::uint64_t word = 0;
      std::memcpy(&word, &field[at], std::min(sizeof(word), field.size() - at));
      sum_ = std::rotl((sum_ ^ word) * 0x9e3779b97f4a7c15, 29);
    }
  }
  std::uint64_t value() const { return sum_; }

 private:
  std::uint64_t sum_ = 1;
};

class FieldWriter {
 public:
  /// Starts with the line `format`/1.
  FieldWriter(std::ostream& stream, std::string_view format) : stream_(stream) {
    stream << format << "/1\n";
  }

  void number(std::uint64_t value) { field(std::as_bytes(std::span(&value, 1))); }

  template <class List>
  void list(const List& items) {
    number(items.size());
    field(std::as_bytes(std::span(items)));
  }

  /// Ends with the checksum, and returns whether all was written.
  bool finish() {
    number(checksum_.value());
    return !stream_.flush().fail();
  }

 private:
  void field(std::span<const std::byte> bytes) {
    checksum_.add(bytes);
    stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  std::ostream& stream_;
  Checksum checksum_;
};

class FieldReader {
 public:
  /// Refuses a stream that does not start as `FieldWriter` starts that format. `holds` says what
  /// the format is for.
  FieldReader(std::istream& stream, std::string_view format, std::string_view holds)
      : stream_(stream) {
    if (!stream) refuse("the stream of the saved state cannot be read; is its file open?");
    if (!next_is(format) || !next_is("/")) refuse("this is not ", holds);
    if (!next_is("1\n"))
      refuse("the saved state is not of version 1, the one that this build reads");
  }

  std::uint64_t number() {
    std::uint64_t value = 0;
    field(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  /// It grows only as bytes arrive, so a damaged length cannot exhaust memory.
  template <class List>
  List list() {
    constexpr std::size_t first_piece = 1 << 20;
    List items;
    for (std::uint64_t left = number(); left > 0;) {
      const std::size_t had = items.size();
      const std::size_t piece = std::min<std::uint64_t>(left, std::max(had, first_piece));
      items.reserve(had + piece);
      items.resize(had + piece);
      field(std::as_writable_bytes(std::span(items).subspan(had)));
      left -= piece;
    }
    return items;
  }

  void finish() {
    if (const std::uint64_t sum = checksum_.value(); number() != sum) {
      refuse("the saved state is damaged: its checksum does not match");
    }
  }

 private:
  bool next_is(std::string_view expected) {
    std::string found(expected.size(), '\0');
    return stream_.read(found.data(), std::ssize(found)) && found == expected;
  }

  void field(std::span<std::byte> bytes) {
    if (!stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
      refuse("the saved state is cut short or damaged");
    }
    checksum_.add(bytes);
  }

  std::istream& stream_;
  Checksum checksum_;
};

}  // namespace fusedstep::detail
