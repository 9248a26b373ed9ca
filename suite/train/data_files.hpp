#pragma once

#include <array>
#include <string>

namespace fusedstep::suite {

/// Where Debian's package puts Fashion-MNIST.
inline constexpr const char* usual_data = "/usr/share/datasets/fashion-mnist";

/// The training images and labels, and then those for testing.
using DataFiles = std::array<std::string, 4>;

/// Finds them by their names in a folder, or among the files whose paths start with `place`.
/// Throws `std::invalid_argument` if one is missing, or there is a choice.
DataFiles find_data_files(const std::string& place);

}  // namespace fusedstep::suite
