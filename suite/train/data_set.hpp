#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <fusedstep/suite/train/idx.hpp>

namespace fusedstep::suite {

struct LabelledSamples {
  IdxArray inputs;
  std::vector<std::int32_t> labels;

  std::int64_t count() const { return std::ssize(labels); }
  std::int64_t width() const { return size_of(inputs.shape) / count(); }
  std::span<const std::byte> bytes() const;
};

/// Samples to classify, in host memory.
struct DataSet {
  static constexpr std::int64_t max_classes = 1 << 20;

  LabelledSamples train, test;
  std::vector<std::string> files = {};
  std::int64_t classes = 0;
  /// The network's input is (value - shift) * factor, which gives the training values a mean of 0
  /// and a standard deviation of 1.
  float shift = 0, factor = 1;
  std::string digest = {};
};

/// Reads the IDX files at `place`. Throws `std::invalid_argument` if they do not form a data set.
DataSet load_data_set(const std::string& place);

/// The number of training samples in synthetic data.
inline constexpr std::int64_t synthetic_samples = 8192;

/// Generates points that are scattered round a centre for each class. They depend on no seed.
DataSet synthetic_data_set(std::int64_t width, std::int64_t classes);

}  // namespace fusedstep::suite
