#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <fusedstep/kernels/core/state_dict.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>

// The metadata of a checkpoint file: everything in it but the arrays' values.
namespace fusedstep::checkpoint {

/// Returns the bytes that one value takes.
inline std::int64_t width_of(StateType type) {
  constexpr std::int64_t widths[] = {4, 8, 2, 2, 1, 8};
  return widths[static_cast<int>(type)];
}

inline const char* name_of(StateType type) {
  constexpr const char* names[] = {"f32", "f64", "bf16", "f16", "u8", "i64"};
  return names[static_cast<int>(type)];
}

/// A range of consecutive bytes of an array.
struct Extent {
  std::int64_t offset = 0, bytes = 0;

  std::int64_t end() const { return offset + bytes; }
};

/// The type and shape with which an array is stored.
struct ArraySpec {
  StateType type = StateType::f32;
  std::vector<std::int64_t> shape = {};  ///< In the order of memory: the last axis is the fastest.
  bool column_major = false;             ///< Whether `shape` is the tensor's own shape reversed.

  std::int64_t bytes() const {
    std::int64_t all = width_of(type);
    for (const std::int64_t length : shape) all *= length;
    return all;
  }
  bool operator==(const ArraySpec& other) const = default;
};

/// One HDF5 dataset. It holds a whole array, or in a rank's own file that rank's ranges of one.
struct Dataset {
  ArraySpec spec = {};
  std::uint64_t checksum = 0;
  /// The ranges of the array that the dataset holds end to end, in order. Empty if it holds all.
  std::vector<Extent> runs = {};

  std::vector<Extent> extents() const {
    return runs.empty() ? std::vector{Extent{.bytes = spec.bytes()}} : runs;
  }
};

struct Header {
  std::int64_t step = 0;
  /// The rank that wrote the file and the number of ranks, or both 0 in a shared file.
  std::int64_t part = 0, parts = 0;
  std::uint64_t set = 0;  ///< A number that the ranks' files of one save have in common.
  Settings settings = {};
  Settings progress = {};  ///< The scalars of the state.
  Settings notes = {};
  std::map<std::string, Dataset> datasets = {};  ///< By path.
};

}  // namespace fusedstep::checkpoint
