#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <istream>
#include <ostream>
#include <ranges>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <fusedstep/kernels/core/checksum.hpp>

// The binary serialiser, for saved state and for messages between ranks. It writes
// - an integer or an enumeration as 8 little-endian bytes;
// - a double, or a struct of integers without padding, as it lies in memory;
// - a pair or a tuple as its members;
// - a container as its size and then its elements, which are packed if it is an array of numbers.
namespace fusedstep::detail {

static_assert(std::endian::native == std::endian::little);

template <class Value>
concept SerializedAsInteger = std::is_integral_v<Value> || std::is_enum_v<Value>;

template <class Value>
concept SerializedAsTuple = requires { typename std::tuple_size<Value>::type; };

template <class Value>
concept SerializedAsBytes =
    std::is_floating_point_v<Value> || std::has_unique_object_representations_v<Value>;

template <class Value>
concept SerializedPacked =
    std::ranges::contiguous_range<Value> && std::is_scalar_v<typename Value::value_type>;

/// Writes values to a binary stream. A file has a first line and a checksum, and a message neither.
class BinaryWriter {
 public:
  explicit BinaryWriter(std::ostream& stream) : stream_(stream) {}

  /// Writes the first line of a file, which is `format` and "/1".
  void begin_file(std::string_view format);
  /// Writes the checksum of all values and flushes. Returns whether the stream took everything.
  bool end_file();

  template <class... Values>
  void write(const Values&... values) {
    (write_one(values), ...);
  }

 private:
  template <class Value>
  void write_one(const Value& value) {
    if constexpr (SerializedAsInteger<Value>) {
      const auto wide = static_cast<std::uint64_t>(value);
      write_bytes(std::as_bytes(std::span(&wide, 1)));
    } else if constexpr (SerializedAsTuple<Value>) {
      std::apply([this](const auto&... members) { this->write(members...); }, value);
    } else if constexpr (SerializedPacked<Value>) {
      write(value.size());
      write_bytes(std::as_bytes(std::span(value)));
    } else if constexpr (std::ranges::range<Value>) {
      write(value.size());
      for (const auto& element : value) write(element);
    } else {
      static_assert(SerializedAsBytes<Value>);
      write_bytes(std::as_bytes(std::span(&value, 1)));
    }
  }

  void write_bytes(std::span<const std::byte> bytes);

  std::ostream& stream_;
  Checksum checksum_;
};

/// Reads what a `BinaryWriter` wrote. Throws `std::invalid_argument` if the stream ends early.
class BinaryReader {
 public:
  explicit BinaryReader(std::istream& stream) : stream_(stream) {}

  /// Refuses a file of another format. `description` says what the format holds, for the error.
  void begin_file(std::string_view format, std::string_view description);
  /// Refuses a file whose checksum does not match the values that were read.
  void end_file();

  template <class... Values>
  void read(Values&... values) {
    (read_one(values), ...);
  }

 private:
  /// The type of a container's elements, without the `const` of a map's keys.
  template <class Container>
  static auto make_element() {
    if constexpr (requires { typename Container::mapped_type; }) {
      return std::pair<typename Container::key_type, typename Container::mapped_type>();
    } else {
      return typename Container::value_type();
    }
  }

  template <class Value>
  void read_one(Value& value) {
    if constexpr (SerializedAsInteger<Value>) {
      value = static_cast<Value>(read_integer());
    } else if constexpr (SerializedAsTuple<Value>) {
      std::apply([this](auto&... members) { this->read(members...); }, value);
    } else if constexpr (SerializedPacked<Value>) {
      read_packed(value);
    } else if constexpr (std::ranges::range<Value>) {
      value.clear();
      for (std::uint64_t left = read_integer(); left > 0; --left) {
        auto element = make_element<Value>();
        read(element);
        value.insert(value.end(), std::move(element));
      }
    } else {
      static_assert(SerializedAsBytes<Value>);
      read_bytes(std::as_writable_bytes(std::span(&value, 1)));
    }
  }

  /// The array at most doubles before more bytes arrive, so a damaged size cannot exhaust memory.
  template <class Array>
  void read_packed(Array& array) {
    constexpr std::size_t first_chunk = 1 << 20;
    array.clear();
    for (std::uint64_t left = read_integer(); left > 0;) {
      const std::size_t done = array.size();
      const std::size_t chunk = std::min<std::uint64_t>(left, std::max(done, first_chunk));
      array.reserve(done + chunk);
      array.resize(done + chunk);
      read_bytes(std::as_writable_bytes(std::span(array).subspan(done)));
      left -= chunk;
    }
  }

  std::uint64_t read_integer();
  void read_bytes(std::span<std::byte> bytes);

  std::istream& stream_;
  Checksum checksum_;
};

/// Returns a value as a message.
template <class Value>
std::string serialize(const Value& value) {
  std::ostringstream stream;
  BinaryWriter(stream).write(value);
  return std::move(stream).str();
}

/// Returns the value that `serialize` made a message of.
template <class Value>
Value deserialize(const std::string& message) {
  std::istringstream stream(message);
  Value value{};
  BinaryReader(stream).read(value);
  return value;
}

}  // namespace fusedstep::detail
