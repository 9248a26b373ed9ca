#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/writer.hpp>

namespace fusedstep::checkpoint {
namespace {

/// One write is long enough for a parallel file system's stripes, and far below MPI's 2 GiB limit.
constexpr std::int64_t write_bytes = 16 << 20;

/// What some segments hold of one array.
struct Coverage {
  std::int64_t type = 0;  ///< A `StateType`, widened so that the struct can be sent as it is.
  std::int64_t bytes = 0;
  std::int64_t end = 0;  ///< Where the last segment ends in the array.
  std::uint64_t checksum = 0;

  void add(const Coverage& other) {
    type = other.type;
    bytes += other.bytes;
    end = std::max(end, other.end);
    checksum += other.checksum;
  }
};

using CoverageByPath = std::map<std::string, Coverage>;

/// Returns the part of the replicated arrays that one rank writes to a shared file. The arrays are
/// laid end to end and cut into equal parts, and each cut is moved down to a whole block.
std::vector<Segment> partition_for(int rank, int ranks, const std::vector<Segment>& arrays) {
  std::int64_t total = 0;
  for (const Segment& array : arrays) total += array.extent.bytes;
  const std::int64_t bytes_per_rank = total / ranks + 1;
  std::vector<Segment> partition;
  std::int64_t array_start = 0;
  for (const Segment& array : arrays) {
    const auto start_of = [&](int writer) {
      const std::int64_t offset = std::max<std::int64_t>(writer * bytes_per_rank - array_start, 0);
      return offset >= array.extent.bytes ? array.extent.bytes : offset - offset % block_bytes;
    };
    const Extent mine{.offset = start_of(rank), .bytes = start_of(rank + 1) - start_of(rank)};
    if (mine.bytes > 0) partition.push_back(array.subrange(mine));
    array_start += array.extent.bytes;
  }
  return partition;
}

/// Writes a file's metadata and reserves the space for its values. HDF5 does not recover from a
/// full disk, so the space for each of its writes is reserved beforehand.
void prepare_file(const std::string& path, const Header& header) {
  std::int64_t metadata = 16 << 10;  // An upper bound.
  std::int64_t values = 0;
  for (const Settings* texts : {&header.settings, &header.progress, &header.notes}) {
    for (const auto& [name, text] : *texts) metadata += std::ssize(name) + std::ssize(text) + 100;
  }
  for (const auto& [name, dataset] : header.datasets) {
    metadata += 600 + 2 * std::ssize(name) + 16 * std::ssize(dataset.runs);
    values += dataset.spec.bytes();
  }
  const FileDescriptor file(path, O_RDWR | O_CREAT);
  file.require_space(metadata + values);
  // `create_file` also writes the first value of each dataset, which takes a page of the disk.
  file.reserve(metadata + 4096 * std::min(std::ssize(header.datasets), values / 4096));
  create_file(path, header);
  file.reserve(static_cast<std::int64_t>(std::filesystem::file_size(path)));
  file.sync();
}

class Writer {
 public:
  Writer(Transport& transport, const StateLayout& layout, Header header, std::string path)
      : transport_(transport),
        layout_(layout),
        header_(std::move(header)),
        path_(std::move(path)),
        staging_(layout.state().executor),
        replicated_(layout.replicated_segments()),
        local_(layout.local_segments()) {
    for (const Segment& array : replicated_)
      header_.datasets[array.path].spec = layout.spec_of(array.path);
  }

  const Header& header() const { return header_; }

  /// Writes this rank's own file, with all replicated arrays and its parts of the others.
  void write_own_file() {
    CoverageByPath coverage;
    run_or_fail_all(transport_, failure_policy, [&] { coverage = measure_segments(); });
    for (const auto& [path, mine] : coverage) header_.datasets[path].checksum = mine.checksum;
    const std::vector<Extent> runs = pack_local_segments();

    std::uint64_t file_digest = detail::array_checksum(std::as_bytes(std::span(runs)), 0);
    for (const auto& [path, dataset] : header_.datasets) file_digest += dataset.checksum;
    const std::vector<std::uint64_t> digests = detail::gather(transport_, file_digest);
    header_.part = transport_.rank();
    header_.parts = transport_.size();
    header_.set = detail::array_checksum(std::as_bytes(std::span(digests)), 0);
    run_or_fail_all(transport_, failure_policy, [&] {
      prepare_file(path_, header_);
      write_segments(FileDescriptor(path_, O_RDWR), nullptr);
    });
  }

  /// Rank 0 creates the one file. Each rank then writes some of the replicated arrays and its parts
  /// of the others, all at once if `parallel` and otherwise in turns.
  void write_shared_file(bool parallel) {
    replicated_ = partition_for(transport_.rank(), transport_.size(), replicated_);
    CoverageByPath mine;
    run_or_fail_all(transport_, failure_policy, [&] { mine = measure_segments(); });
    const std::vector<std::string> messages =
        detail::gather_text(transport_, detail::serialize(mine));
    run_or_fail_all(transport_, failure_policy, [&] {
      if (transport_.rank() != 0) return;
      complete_datasets(messages);
      prepare_file(path_, header_);
    });

    // The file is opened here, because no rank may fail while the others are in HDF5's open.
    std::optional<FileDescriptor> descriptor;
    run_or_fail_all(transport_, failure_policy, [&] {
      if (access(path_.c_str(), W_OK) != 0)
        throw std::runtime_error(
            "it is not on a file system that all ranks share; use a folder for each rank");
      descriptor.emplace(path_, O_RDWR);
    });
    const int turns = parallel ? 1 : transport_.size();
    for (int turn = 0; turn < turns; ++turn) {
      run_or_fail_all(transport_, failure_policy, [&] {
        if (parallel || turn == transport_.rank())
          write_segments(*descriptor, parallel ? &transport_ : nullptr);
      });
    }
  }

 private:
  /// Reads the segments that this rank will write, for their checksums.
  CoverageByPath measure_segments() {
    CoverageByPath coverage;
    for (const std::vector<Segment>* segments : {&replicated_, &local_}) {
      for (const Segment& segment : *segments) {
        Coverage& array = coverage[segment.path];
        if (segment.extent.offset < array.end)
          detail::refuse("the state's parts of ", segment.path, " overlap");
        array.add({.type = static_cast<std::int64_t>(layout_.spec_of(segment.path).type),
                   .bytes = segment.extent.bytes,
                   .end = segment.extent.end()});
        staging_.copy_out(segment, write_bytes,
                          [&](std::span<const std::byte> bytes, std::int64_t offset) {
                            array.checksum += detail::array_checksum(bytes, offset);
                          });
      }
    }
    return coverage;
  }

  /// Adds up each rank's `CoverageByPath`. That gives all checksums, and the sizes of the arrays
  /// that are not replicated.
  void complete_datasets(const std::vector<std::string>& messages) {
    CoverageByPath all;
    for (const std::string& message : messages) {
      for (const auto& [path, part] : detail::deserialize<CoverageByPath>(message))
        all[path].add(part);
    }
    for (const auto& [path, array] : all) {
      if (array.bytes != array.end)
        detail::refuse("the ranks' parts of ", path, " overlap or leave a gap");
      const auto type = static_cast<StateType>(array.type);
      const Dataset flat{.spec = {.type = type, .shape = {array.bytes / width_of(type)}}};
      header_.datasets.emplace(path, flat).first->second.checksum = array.checksum;
    }
  }

  /// Lays the local segments of each array end to end in one dataset, and changes their offsets to
  /// those in that dataset. Returns the ranges that they have in their arrays.
  std::vector<Extent> pack_local_segments() {
    std::vector<Extent> runs;
    runs.reserve(local_.size());
    for (Segment& segment : local_) {
      Dataset& dataset = header_.datasets.at(segment.path);
      if (dataset.runs.empty())
        dataset.spec = {.type = layout_.spec_of(segment.path).type, .shape = {0}};
      runs.push_back(dataset.runs.emplace_back(segment.extent));
      segment.extent.offset = dataset.spec.bytes();
      dataset.spec.shape[0] += segment.extent.bytes / width_of(dataset.spec.type);
    }
    return runs;
  }

  /// `descriptor` is the same file. Having been opened before HDF5 writes, its sync reports any of
  /// those writes that fails. With `parallel_ranks`, the call is collective.
  void write_segments(const FileDescriptor& descriptor, const Transport* parallel_ranks) {
    File file(path_, File::Access::write, parallel_ranks);
    for (const std::vector<Segment>* segments : {&replicated_, &local_}) {
      for (const Segment& segment : *segments) {
        staging_.copy_out(segment, write_bytes,
                          [&](std::span<const std::byte> bytes, std::int64_t offset) {
                            file.write(segment.path, offset, bytes);
                            if (std::ssize(bytes) >= block_bytes) descriptor.start_writing_back();
                          });
      }
    }
    file.close();
    descriptor.sync();
  }

  Transport& transport_;
  const StateLayout& layout_;
  Header header_;
  std::string path_;
  HostStaging staging_;
  std::vector<Segment> replicated_, local_;  ///< What this rank writes.
};

}  // namespace

std::uint64_t write_checkpoint(Transport& transport, const StateLayout& layout, Header header,
                               const std::string& path, const FolderOptions& options) {
  Writer writer(transport, layout, std::move(header), path);
  if (options.per_rank) {
    writer.write_own_file();
  } else {
    writer.write_shared_file(options.parallel && supports_parallel_write(transport));
  }
  return fingerprint_of(writer.header());
}

}  // namespace fusedstep::checkpoint
