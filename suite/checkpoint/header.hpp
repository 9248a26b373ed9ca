#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/checkpoint.hpp>

// What a checkpoint file says of itself. Offsets and lengths are in bytes.
namespace fusedstep::checkpoint {

/// A file that is not as it was written.
class Damaged : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

enum class Element : std::uint8_t { f32, f64, bf16, f16, u8, i64 };

inline std::int64_t width_of(Element element) {
  constexpr std::int64_t widths[] = {4, 8, 2, 2, 1, 8};
  return widths[static_cast<int>(element)];
}

inline const char* name_of(Element element) {
  constexpr const char* names[] = {"f32", "f64", "bf16", "f16", "u8", "i64"};
  return names[static_cast<int>(element)];
}

struct Extent {
  std::int64_t offset, bytes;
};

struct Form {
  Element element = Element::f32;
  std::vector<std::int64_t> shape = {};  ///< As it lies in memory, the last axis fastest.
  bool column_major = false;             ///< Whether that is the tensor's own shape reversed.

  std::int64_t bytes() const {
    std::int64_t all = width_of(element);
    for (const std::int64_t length : shape) all *= length;
    return all;
  }
  bool operator==(const Form& other) const = default;
};

/// One dataset.
struct Entry {
  Form form;
  std::uint64_t checksum = 0;
  /// For a rank's own residuals: the runs of the whole array that it holds end to end, in order.
  std::vector<Extent> runs = {};

  std::vector<Extent> held() const {
    return runs.empty() ? std::vector{Extent{0, form.bytes()}} : runs;
  }
};

struct Header {
  std::int64_t step = 0;
  std::int64_t part = 0, parts = 0;  ///< Both 0 in a shared file.
  std::uint64_t set = 0;             ///< The same in the files that were written together.
  Settings settings = {}, progress = {}, notes = {};
  std::map<std::string, Entry> entries = {};  ///< By path.
};

inline bool is_residual(const std::string& path) { return path.starts_with("residuals/"); }

}  // namespace fusedstep::checkpoint
