#include <algorithm>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>
#include <span>

#include <unistd.h>
#include <zlib.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/train/idx.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

enum IdxType : std::uint8_t { u8 = 8, i8 = 9, i16 = 11, i32 = 12, f32 = 13, f64 = 14 };

/// Reads a file that may be gzipped.
class GzipReader {
 public:
  explicit GzipReader(const std::string& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) bad_input("cannot be opened: {}", std::strerror(errno));
    gzbuffer(file_.get(), 1 << 18);
  }

  /// Reads up to `count` bytes. Memory grows as they arrive, since a header may claim any number.
  std::vector<std::uint8_t> read(std::int64_t count) {
    std::vector<std::uint8_t> bytes;
    for (int got = 1; got > 0 && std::ssize(bytes) < count;) {
      const std::size_t before = bytes.size();
      const auto part = static_cast<unsigned>(std::min<std::int64_t>(count - before, 1 << 26));
      bytes.resize(before + part);
      got = gzread(file_.get(), &bytes[before], part);
      bytes.resize(before + std::max(got, 0));
      int code = Z_OK;
      gzerror(file_.get(), &code);
      if (code == Z_ERRNO) bad_input("cannot be read: {}", std::strerror(errno));
      if (code == Z_BUF_ERROR) bad_input("the gzip stream is cut short");
      if (code != Z_OK) bad_input("the gzip stream is damaged");
    }
    return bytes;
  }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

std::uint64_t big_endian(std::span<const std::uint8_t> bytes) {
  std::uint64_t word = 0;
  for (const std::uint8_t byte : bytes) word = word << 8 | byte;
  return word;
}

float value_of(int type, std::uint64_t word) {
  if (type == f64) return static_cast<float>(std::bit_cast<double>(word));
  if (type == f32) return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  if (type == i32) return static_cast<float>(static_cast<std::int32_t>(word));
  return type == i16 ? static_cast<std::int16_t>(word) : static_cast<std::int8_t>(word);
}

Shape read_dimensions(GzipReader& file, std::int64_t rank) {
  const std::vector<std::uint8_t> bytes = file.read(4 * rank);
  if (std::ssize(bytes) < 4 * rank) bad_input("it ends within its header");
  Shape shape;
  double values = 1;
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    shape.push_back(static_cast<std::int64_t>(big_endian(std::span(bytes).subspan(4 * axis, 4))));
    values *= static_cast<double>(shape.back());
    if (shape.back() == 0) bad_input("it holds no values: dimension {} is 0", axis);
  }
  if (values > IdxArray::max_values)
    bad_input("its header claims {:.3g} values; the most is 2^34", values);
  return shape;
}

/// Returns the bytes of one value according to a file's first four bytes, or 0 if those are not the
/// magic number of IDX.
int value_bytes_of(const std::vector<std::uint8_t>& magic) {
  static const std::map<int, int> widths{{u8, 1}, {i8, 1}, {i16, 2}, {i32, 4}, {f32, 4}, {f64, 8}};
  const bool fits = magic.size() == 4 && magic[0] == 0 && magic[1] == 0 && magic[3] > 0;
  return fits && widths.contains(magic[2]) ? widths.at(magic[2]) : 0;
}

IdxArray read_array(GzipReader file) {
  const std::vector<std::uint8_t> magic = file.read(4);
  if (magic.empty()) bad_input("the file is empty");
  const std::int64_t width = value_bytes_of(magic);
  if (width == 0)
    bad_input("this is no IDX file: those start with two zero bytes, a type and a rank");
  IdxArray array{read_dimensions(file, magic[3])};

  const std::int64_t count = size_of(array.shape);
  const std::int64_t needed = count * (magic[2] == u8 ? 1 : width + 4);
  if (needed / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES))
    bad_input("its header claims {} values, which is more than this host's memory holds", count);
  std::vector<std::uint8_t> bytes = file.read(count * width);
  if (std::ssize(bytes) < count * width)
    bad_input("it is cut short: it has {} of its {} bytes of values", bytes.size(), count * width);
  if (!file.read(1).empty()) bad_input("it goes on after the {} values of its header", count);
  if (magic[2] == u8) return {array.shape, std::move(bytes)};

  array.floats.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    array.floats.push_back(
        value_of(magic[2], big_endian(std::span(bytes).subspan(i * width, width))));
    if (!std::isfinite(array.floats.back())) bad_input("value {} is not a finite fp32 number", i);
  }
  return array;
}

}  // namespace

bool looks_like_idx(const std::string& path) {
  try {
    return value_bytes_of(GzipReader(path).read(4)) > 0;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

IdxArray read_idx(const std::string& path) {
  return results::with_error_prefix(path, [&] { return read_array(GzipReader(path)); });
}

}  // namespace fusedstep::suite
