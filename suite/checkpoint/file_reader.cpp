#include <algorithm>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

FileReader::FileReader(const std::string& path)
    : file_(path, File::Access::read), header_(file_.read_header()) {
  if (header_.is_packed) packed_position_ = file_.position_of(packed_values);
}

std::optional<std::int64_t> FileReader::position_of(const StoredRange& range) {
  const Location location = header_.location_of(range.row);
  const std::optional<std::int64_t> dataset =
      header_.is_packed ? packed_position_ : file_.position_of(location.dataset);
  if (!dataset) return std::nullopt;
  return *dataset + location.offset + range.stored_offset;
}

std::span<const std::byte> FileReader::read(const StoredRange& range, Extent part) {
  const Location location = header_.location_of(range.row);
  Extent wanted{.offset = location.offset + range.stored_offset + part.offset - range.extent.offset,
                .bytes = part.bytes};
  if (wanted.offset >= buffered_.offset && wanted.end() <= buffered_.end())
    return std::span(buffer_).subspan(wanted.offset - buffered_.offset, part.bytes);

  // In a packed file, the arrays that are wanted next are read along with this one.
  if (header_.is_packed)
    wanted.bytes = std::min(block_bytes, header_.arrays.total_value_bytes() - wanted.offset);
  buffered_ = {};
  buffer_.resize(std::max(std::ssize(buffer_), wanted.bytes));
  file_.read(location.dataset, wanted.offset, std::span(buffer_).first(wanted.bytes));
  if (header_.is_packed) buffered_ = wanted;
  return std::span(buffer_).first(part.bytes);
}

bool FileReader::checksum_holds(std::size_t row) {
  std::uint64_t sum = 0;
  for_each_range(row, {.bytes = INT64_MAX}, [&](const StoredRange& range) {
    for_each_block(range.extent, block_bytes, [&](Extent part) {
      sum += detail::array_checksum(read(range, part), part.offset);
    });
  });
  return sum == header_.arrays.checksum(row);
}

}  // namespace fusedstep::checkpoint
