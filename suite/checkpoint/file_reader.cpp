#include <algorithm>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

std::vector<StoredRange> FileReader::find(const std::string& array, Extent wanted) const {
  const auto dataset = header.datasets.find(array);
  if (dataset == header.datasets.end()) return {};
  std::vector<StoredRange> ranges;
  std::int64_t run_start = 0;  // In the dataset.
  for (const Extent& run : dataset->second.extents()) {
    const std::int64_t begin = std::max(run.offset, wanted.offset);
    const std::int64_t end = std::min(run.end(), wanted.end());
    if (begin < end) {
      ranges.push_back({.extent = {.offset = begin, .bytes = end - begin},
                        .dataset_offset = run_start + begin - run.offset});
    }
    run_start += run.bytes;
  }
  return ranges;
}

bool FileReader::checksum_holds(const std::string& array) {
  const Dataset& dataset = header.datasets.at(array);
  std::vector<std::byte> block(std::min(block_bytes, dataset.spec.bytes()));
  std::uint64_t sum = 0;
  std::int64_t run_start = 0;
  for (const Extent& run : dataset.extents()) {
    for (std::int64_t done = 0; done < run.bytes; done += block_bytes) {
      const std::span bytes(block.data(), std::min(block_bytes, run.bytes - done));
      file.read(array, run_start + done, bytes);
      sum += detail::array_checksum(bytes, run.offset + done);
    }
    run_start += run.bytes;
  }
  return sum == dataset.checksum;
}

}  // namespace fusedstep::checkpoint
