#pragma once

#include <array>
#include <string>

namespace fusedstep::suite {

/// The folder in which Debian's package puts Fashion-MNIST.
inline constexpr const char* default_data_folder = "/usr/share/datasets/fashion-mnist";

/// The paths of the training images, the training labels, the test images and the test labels.
using DataFiles = std::array<std::string, 4>;

/// Finds a data set's files by their names, in the folder `place` or among the files whose paths
/// start with it. Throws `std::invalid_argument` if a file is missing or ambiguous.
DataFiles find_data_files(const std::string& place);

}  // namespace fusedstep::suite
