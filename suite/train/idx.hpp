#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// The contents of a file in IDX, the format of MNIST.
struct IdxArray {
  static constexpr std::int64_t max_values = std::int64_t{1} << 34;

  Shape shape;
  std::vector<std::uint8_t> bytes = {};  ///< The values, if they are unsigned bytes.
  std::vector<float> floats = {};        ///< The values in fp32, if they have any other type.
};

/// Returns whether a file, gzipped or not, starts with the magic number of IDX.
bool looks_like_idx(const std::string& path);

/// Reads a file, gzipped or not. Throws `std::invalid_argument` if it is missing or damaged.
IdxArray read_idx(const std::string& path);

}  // namespace fusedstep::suite
