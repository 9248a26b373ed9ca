#include <filesystem>
#include <optional>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file_writer.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/transfer.hpp>
#include <fusedstep/suite/checkpoint/writer.hpp>

namespace fusedstep::checkpoint {
namespace {

/// One write is long enough for a parallel file system's stripes, and far below MPI's 2 GiB limit.
constexpr std::int64_t write_bytes = 16 << 20;

/// Returns the segments that one rank writes to a shared file: its own, and a part of the
/// replicated arrays. Those are laid end to end and cut into equal parts, and each cut is moved
/// down to a whole block. Rank 0 gets the empty ones.
std::vector<Segment> partition_for(int rank, int ranks, const std::vector<Segment>& segments) {
  std::int64_t total = 0;
  for (const Segment& segment : segments) total += segment.is_replicated ? segment.extent.bytes : 0;
  const std::int64_t bytes_per_rank = total / ranks + 1;
  std::vector<Segment> partition;
  partition.reserve(segments.size());
  std::int64_t array_start = 0;
  for (const Segment& segment : segments) {
    if (!segment.is_replicated) {
      partition.push_back(segment);
      continue;
    }
    const std::int64_t bytes = segment.extent.bytes;
    const auto start_of = [&](int writer) {
      const std::int64_t offset = std::max<std::int64_t>(writer * bytes_per_rank - array_start, 0);
      return offset >= bytes ? bytes : offset - offset % block_bytes;
    };
    const Extent mine{.offset = start_of(rank), .bytes = start_of(rank + 1) - start_of(rank)};
    if (mine.bytes > 0 || (bytes == 0 && rank == 0)) partition.push_back(segment.subrange(mine));
    array_start += bytes;
  }
  return partition;
}

/// Collective. Returns each rank's index on rank 0, and none on the others.
std::vector<ArrayIndex> gather_indices(Transport& transport, ArrayIndex mine) {
  const auto transfer = [&](Direction direction, int peer, ArrayIndex& index) {
    ArrayIndex::for_each_column(index, [&](const char* /*name*/, auto& column) {
      transfer_list(transport, direction, peer, column);
    });
  };
  if (transport.rank() != 0) {
    transfer(Direction::send, 0, mine);
    return {};
  }
  std::vector<ArrayIndex> all(transport.size());
  all[0] = std::move(mine);
  for (int rank = 1; rank < transport.size(); ++rank) transfer(Direction::receive, rank, all[rank]);
  return all;
}

/// Returns where each array of `part` starts among the values of `whole`, which has them all.
std::vector<std::int64_t> value_starts(const ArrayIndex& whole, const ArrayIndex& part) {
  std::vector<std::int64_t> starts;
  starts.reserve(part.size());
  for (const std::size_t row : whole.find_all(part)) starts.push_back(whole.values(row).offset);
  return starts;
}

/// Collective. Returns the `value_starts` of this rank's index. Only rank 0's arguments count.
std::vector<std::int64_t> scatter_starts(Transport& transport, const ArrayIndex& merged,
                                         const std::vector<ArrayIndex>& indices) {
  std::vector<std::int64_t> starts;
  if (transport.rank() != 0) {
    transfer_list(transport, Direction::receive, 0, starts);
    return starts;
  }
  for (int rank = 1; rank < transport.size(); ++rank) {
    starts = value_starts(merged, indices[rank]);
    transfer_list(transport, Direction::send, rank, starts);
  }
  return value_starts(merged, indices[0]);
}

/// Returns the index of a shared file, from each rank's index of the runs that it writes. That
/// gives all checksums, and the sizes of the arrays that are not replicated.
ArrayIndex merge_indices(const std::vector<ArrayIndex>& indices) {
  struct Contribution {
    std::string_view path;
    const ArrayIndex* index;
    std::size_t row;
  };
  std::vector<Contribution> all;
  for (const ArrayIndex& index : indices) {
    for (std::size_t row = 0; row < index.size(); ++row)
      all.push_back({.path = index.path(row), .index = &index, .row = row});
  }
  // If all arrays are replicated, the ranks' paths already follow each other.
  if (!std::ranges::is_sorted(all, {}, &Contribution::path))
    std::ranges::stable_sort(all, {}, &Contribution::path);

  ArrayIndex merged;
  merged.reserve(all.size());
  for (auto next = all.begin(); next != all.end();) {
    const std::string_view path = next->path;
    ArraySpec spec = next->index->spec(next->row);
    std::uint64_t checksum = 0;
    std::int64_t bytes = 0;
    std::int64_t end = 0;
    for (; next != all.end() && next->path == path; ++next) {
      checksum += next->index->checksum(next->row);
      for (const Extent& run : next->index->runs(next->row)) {
        bytes += run.bytes;
        end = std::max(end, run.end());
      }
    }
    const std::int64_t length = bytes / width_of(spec.type);
    if (spec.shape.empty()) spec.shape = std::span(&length, 1);
    if (bytes != end || bytes != spec.bytes())
      detail::refuse("the ranks' parts of ", path, " overlap or leave a gap");
    merged.push_back(path, spec, checksum);
  }
  return merged;
}

/// Writes a file's metadata and reserves the space for its values. HDF5 does not recover from a
/// full disk, so the space for each of its writes is reserved beforehand.
void prepare_file(const std::string& path, const Header& header) {
  const std::int64_t datasets = header.is_packed ? 16 : std::ssize(header.arrays);
  // This is an upper bound.
  std::int64_t metadata = (16 << 10) + 600 * datasets + 2 * header.arrays.index_bytes();
  for (const Settings* texts : {&header.settings, &header.progress, &header.notes}) {
    for (const auto& [name, text] : *texts) metadata += std::ssize(name) + std::ssize(text) + 100;
  }
  const std::int64_t values = header.arrays.total_value_bytes();
  const FileDescriptor file(path, O_RDWR | O_CREAT);
  file.require_space(metadata + values);
  // `create_file` also writes the first value of each dataset, which takes a page of the disk.
  file.reserve(metadata + 4096 * std::min(datasets, values / 4096));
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
        segments_(layout.segments()) {}

  const Header& header() const { return header_; }

  /// Writes this rank's own file, with all replicated arrays and its parts of the others.
  void write_own_file() {
    ArrayIndex& arrays = header_.arrays;
    run_or_fail_all(transport_, failure_policy, [&] {
      arrays = index_segments(true);
      starts_ = value_starts(arrays, arrays);
    });

    std::uint64_t file_digest = 0;
    std::int64_t run_bytes = 0;
    for (std::size_t row = 0; row < arrays.size(); ++row) {
      const std::span<const std::byte> runs = std::as_bytes(arrays.runs(row));
      file_digest += arrays.checksum(row) + detail::array_checksum(runs, run_bytes);
      run_bytes += std::ssize(runs);
    }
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
    segments_ = partition_for(transport_.rank(), transport_.size(), segments_);
    index_shared_file();
    run_or_fail_all(transport_, failure_policy, [&] {
      if (transport_.rank() == 0) prepare_file(path_, header_);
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
  /// Collective. The index has a row for each tensor of each worker, so only rank 0 builds it. The
  /// others learn just where their own arrays start.
  void index_shared_file() {
    ArrayIndex mine;
    run_or_fail_all(transport_, failure_policy, [&] { mine = index_segments(false); });
    const std::vector<ArrayIndex> all = gather_indices(transport_, std::move(mine));
    run_or_fail_all(transport_, failure_policy, [&] { header_.arrays = merge_indices(all); });
    starts_ = scatter_starts(transport_, header_.arrays, all);
  }

  /// Calls `use(bytes, offset)` for each block of a segment, where `offset` is within the array. A
  /// GPU's values pass through one buffer, and the host's are used where they lie.
  template <class Use>
  void for_each_host_block(const Segment& segment, const Use& use) {
    for_each_block(segment.extent, write_bytes, [&](Extent part) {
      const std::byte* data = segment.subrange(part).data;
      if (!segment.on_host) {
        staging_.resize(std::max(std::ssize(staging_), part.bytes));
        layout_.state().executor.download(staging_.data(), data, part.bytes);
        data = staging_.data();
      }
      use(std::span(data, part.bytes), part.offset);
    });
  }

  /// Reads the segments that this rank will write, and returns a row for each of their arrays, with
  /// their checksum and with their ranges as runs. In a rank's own file, a replicated array has no
  /// runs, and any other is as long as its runs.
  ArrayIndex index_segments(bool is_own_file) {
    ArrayIndex index;
    index.reserve(segments_.size());
    std::vector<Extent> runs;
    for (auto next = segments_.begin(); next != segments_.end();) {
      const Segment& first = *next;
      const std::string_view path = layout_.arrays().path(first.array);
      ArraySpec spec = layout_.arrays().spec(first.array);
      std::uint64_t checksum = 0;
      std::int64_t length = 0;
      for (runs.clear(); next != segments_.end() && next->array == first.array; ++next) {
        if (!runs.empty() && next->extent.offset < runs.back().end())
          detail::refuse("the state's parts of ", path, " overlap");
        runs.push_back(next->extent);
        length += next->extent.bytes / width_of(spec.type);
        for_each_host_block(*next, [&](std::span<const std::byte> bytes, std::int64_t offset) {
          checksum += detail::array_checksum(bytes, offset);
        });
      }
      if (is_own_file && first.is_replicated) runs.clear();
      if (is_own_file && !first.is_replicated) spec.shape = std::span(&length, 1);
      index.push_back(path, spec, checksum, runs);
    }
    return index;
  }

  /// `descriptor` is the same file. With `parallel_ranks`, the call is collective.
  void write_segments(const FileDescriptor& descriptor, const Transport* parallel_ranks) {
    FileWriter file(path_, descriptor, parallel_ranks);
    auto next_start = starts_.begin();
    std::size_t last_array = ArrayIndex::absent;
    Location location;         // Of the current array.
    std::int64_t written = 0;  // Likewise.
    for (const Segment& segment : segments_) {
      if (std::exchange(last_array, segment.array) != segment.array) {
        location = header_.location_of(layout_.arrays().path(segment.array), *next_start++);
        written = 0;
      }
      // In a rank's own file, its parts of an array lie end to end. All else is at its own offset.
      const bool has_runs = header_.parts > 0 && !segment.is_replicated;
      for_each_host_block(segment, [&](std::span<const std::byte> bytes, std::int64_t offset) {
        file.write({.dataset = location.dataset,
                    .offset = location.offset + (has_runs ? written : offset)},
                   bytes);
        written += std::ssize(bytes);
      });
    }
    file.finish();
  }

  Transport& transport_;
  const StateLayout& layout_;
  Header header_;  ///< In a shared file, only rank 0's has the arrays.
  std::string path_;
  std::vector<Segment> segments_;  ///< What this rank writes.
  /// For each array of `segments_`, where it starts among all values of the file.
  std::vector<std::int64_t> starts_;
  std::vector<std::byte> staging_;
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
