#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <fusedstep/suite/checkpoint/array_index.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>

namespace fusedstep::checkpoint {

/// The dataset in which a packed file has the bytes of all its arrays, end to end.
inline constexpr const char* packed_values = "values";

/// Where an array's bytes start in a file.
struct Location {
  std::string_view dataset;
  std::int64_t offset = 0;
};

/// The metadata of a checkpoint file: everything in it but the arrays' values.
struct Header {
  std::int64_t step = 0;
  /// The rank that wrote the file and the number of ranks, or both 0 in a shared file.
  std::int64_t part = 0, parts = 0;
  std::uint64_t set = 0;  ///< A number that the ranks' files of one save have in common.
  Settings settings = {};
  Settings progress = {};  ///< The scalars of the state.
  Settings notes = {};
  /// Whether all arrays share one dataset. Otherwise each is the dataset at its own path.
  bool is_packed = false;
  ArrayIndex arrays = {};

  /// `start` is where the array begins if the values of all arrays are laid end to end.
  Location location_of(std::string_view path, std::int64_t start) const {
    if (is_packed) return {.dataset = packed_values, .offset = start};
    return {.dataset = path};
  }
  Location location_of(std::size_t row) const {
    return location_of(arrays.path(row), arrays.values(row).offset);
  }
};

/// Returns the reason to give for an array that does not match its checksum.
inline std::string checksum_mismatch(std::string_view path) {
  return std::string("the checksum of ").append(path).append(" does not hold");
}

}  // namespace fusedstep::checkpoint
