#include <algorithm>
#include <bit>
#include <cstring>
#include <istream>
#include <ostream>
#include <span>
#include <string_view>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>

namespace fusedstep {
namespace {

using detail::refuse;

static_assert(std::endian::native == std::endian::little);
constexpr std::string_view format_name = "fusedstep-optimizer/";
constexpr std::string_view format_version = "1\n";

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

class Writer {
 public:
  explicit Writer(std::ostream& stream) : stream_(stream) {}

  void number(std::uint64_t value) { field(std::as_bytes(std::span(&value, 1))); }

  template <class List>
  void list(const List& items) {
    number(items.size());
    field(std::as_bytes(std::span(items)));
  }

  Checksum checksum;

 private:
  void field(std::span<const std::byte> bytes) {
    checksum.add(bytes);
    stream_.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  std::ostream& stream_;
};

class Reader {
 public:
  explicit Reader(std::istream& stream) : stream_(stream) {}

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

  Checksum checksum;

 private:
  void field(std::span<std::byte> bytes) {
    if (!stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes))) {
      refuse("the saved state is cut short or damaged");
    }
    checksum.add(bytes);
  }

  std::istream& stream_;
};

bool next_is(std::istream& stream, std::string_view expected) {
  std::string found(expected.size(), '\0');
  return stream.read(found.data(), std::ssize(found)) && found == expected;
}

}  // namespace

void write_state(std::ostream& stream, const SavedState& state) {
  stream << format_name << format_version;
  Writer out(stream);
  out.list(state.rule);
  out.list(state.step_counts);
  out.number(std::bit_cast<std::uint64_t>(state.dynamic_scale.value_or(0)));
  out.number(state.good_steps);
  out.number(state.arrays.size());
  for (const SavedArray& array : state.arrays) {
    out.number(array.tensor);
    out.list(array.name);
    out.number(static_cast<std::uint64_t>(array.type));
    out.number(array.size);
    out.list(array.bytes);
    out.number(static_cast<std::uint64_t>(array.order));
  }
  out.number(out.checksum.value());
  if (!stream.flush()) throw std::runtime_error("the optimizer's state could not be written");
}

SavedState read_state(std::istream& stream) {
  if (!stream) refuse("the stream of the saved state cannot be read; is its file open?");
  if (!next_is(stream, format_name)) refuse("this is not an optimizer's saved state");
  if (!next_is(stream, format_version)) {
    refuse("the saved state is not of version 1, the one that this build reads");
  }
  Reader in(stream);
  SavedState state{in.list<std::string>(), in.list<std::vector<std::int64_t>>()};
  if (const std::uint64_t bits = in.number(); bits != 0)
    state.dynamic_scale = std::bit_cast<double>(bits);
  state.good_steps = static_cast<std::int64_t>(in.number());
  for (std::uint64_t left = in.number(); left > 0; --left) {
    state.arrays.push_back({in.number(), in.list<std::string>(), static_cast<DataType>(in.number()),
                            static_cast<std::int64_t>(in.number()),
                            in.list<std::vector<std::byte>>(), static_cast<Order>(in.number())});
  }
  if (const std::uint64_t sum = in.checksum.value(); in.number() != sum) {
    refuse("the saved state is damaged: its checksum does not match");
  }
  return state;
}

}  // namespace fusedstep
