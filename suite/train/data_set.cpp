#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>
#include <xxhash.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/models/synthetic.hpp>
#include <fusedstep/suite/train/data_files.hpp>
#include <fusedstep/suite/train/data_set.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

std::vector<std::int32_t> read_labels(const std::string& path) {
  const IdxArray array = read_idx(path);
  if (size_of(array.shape) != array.shape[0]) {
    bad_input("{}: its shape is {}, but labels are one number for each sample", path,
              fmt::join(array.shape, "x"));
  }
  std::vector<std::int32_t> labels(array.bytes.begin(), array.bytes.end());
  for (const float x : array.floats) {
    if (x < 0 || x >= DataSet::max_classes || x != std::floor(x)) {
      bad_input("{}: label {} is {}; it must be a whole number from 0 to {}", path, labels.size(),
                x, DataSet::max_classes - 1);
    }
    labels.push_back(static_cast<std::int32_t>(x));
  }
  return labels;
}

LabelledSamples read_samples(const std::string& images, const std::string& labels) {
  LabelledSamples samples{read_idx(images), read_labels(labels)};
  if (samples.inputs.shape[0] != samples.count()) {
    bad_input("{} has {} samples, but {} has {} labels", images, samples.inputs.shape[0], labels,
              samples.count());
  }
  if (samples.count() > INT32_MAX) bad_input("{} has over 2^31 samples", images);
  return samples;
}

/// Sets the data set's `shift` and `factor` from these values, unless there are none.
template <class Value>
void standardise(const std::vector<Value>& values, DataSet& set) {
  if (values.empty()) return;
  // The sums are taken relative to the first value, since a large mean would cancel the variance.
  const auto origin = static_cast<double>(values[0]);
  double sum = 0;
  double squares = 0;
  for (const Value value : values) {
    const double x = static_cast<double>(value) - origin;
    sum += x;
    squares += x * x;
  }
  const auto count = static_cast<double>(values.size());
  const double variance = squares / count - (sum / count) * (sum / count);
  set.shift = static_cast<float>(origin + sum / count);
  set.factor = variance > 1e-60 ? static_cast<float>(1 / std::sqrt(variance)) : 1;
}

/// Fills in what follows from the samples: the standardisation, the classes and the digest.
DataSet with_statistics(DataSet set) {
  standardise(set.train.inputs.bytes, set);
  standardise(set.train.inputs.floats, set);
  std::uint64_t hash = 0;
  for (const LabelledSamples* samples : {&set.train, &set.test}) {
    set.classes = std::max<std::int64_t>(set.classes, std::ranges::max(samples->labels) + 1);
    for (const auto bytes : {samples->bytes(), std::as_bytes(std::span(samples->labels))})
      hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  }
  set.digest = fmt::format("{:016x}", hash);
  return set;
}

/// Generates `count` samples, with the classes in turn. `stream` keeps the test samples apart from
/// those for training, and stream 0 has the centres.
LabelledSamples clustered_samples(std::int64_t stream, std::int64_t count, std::int64_t width,
                                  std::int64_t classes) {
  // The centres are so far apart that about one sample in fifty lies nearer to a wrong one.
  const auto centre_scale = static_cast<float>(4 / std::sqrt(static_cast<double>(width)));
  LabelledSamples samples{{{count, width}, {}, std::vector<float>(count * width)}, {}};
  fill_random({0, Purpose::samples, stream}, 0, samples.inputs.floats);
  std::vector<float> centre(width);
  for (std::int64_t i = 0; i < count; ++i) {
    samples.labels.push_back(static_cast<std::int32_t>(i % classes));
    fill_random({0, Purpose::samples, 0}, i % classes * width, centre);
    for (std::int64_t j = 0; j < width; ++j)
      samples.inputs.floats[i * width + j] += centre_scale * centre[j];
  }
  return samples;
}

}  // namespace

std::span<const std::byte> LabelledSamples::bytes() const {
  return inputs.floats.empty() ? std::as_bytes(std::span(inputs.bytes))
                               : std::as_bytes(std::span(inputs.floats));
}

DataSet load_data_set(const std::string& place) {
  const DataFiles files = find_data_files(place);
  DataSet set{read_samples(files[0], files[1]),
              read_samples(files[2], files[3]),
              {files.begin(), files.end()}};
  if (set.train.width() != set.test.width()) {
    bad_input("{} has {} values in a sample, but {} has {}", files[0], set.train.width(), files[2],
              set.test.width());
  }
  return with_statistics(std::move(set));
}

DataSet synthetic_data_set(std::int64_t width, std::int64_t classes) {
  constexpr std::int64_t max_width = 1 << 16;
  if (width > max_width)
    bad_input("synthetic samples have up to {} values, not {}", max_width, width);
  return with_statistics({clustered_samples(1, synthetic_samples, width, classes),
                          clustered_samples(2, synthetic_samples / 8, width, classes)});
}

}  // namespace fusedstep::suite
