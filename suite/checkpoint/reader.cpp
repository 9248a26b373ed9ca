#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/forwarding.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/parallel_read.hpp>
#include <fusedstep/suite/checkpoint/reader.hpp>
#include <fusedstep/suite/checkpoint/scalars.hpp>

namespace fusedstep::checkpoint {
namespace {

/// What all ranks learn from a checkpoint's first file, which only one of them opens for it.
struct FirstFile {
  Found found;
  std::int64_t parts = 0;
  std::uint64_t set = 0;
  Settings progress = {};
  std::string history_damage = {};  ///< What is wrong with the history file, if anything.
};

/// Collective. One rank calls `open(part)`, which returns that file's header or refuses it. The
/// other ranks call `meanwhile`.
FirstFile read_first_file(Transport& transport, const CheckpointDirectory& directory,
                          const Candidate& candidate,
                          const std::function<const Header&(int part)>& open,
                          const std::function<void(int part)>& meanwhile) {
  for (const auto& [part, readers] : candidate.readers) {
    if (readers.empty())
      throw Refusal("no rank may read " + directory.path_of(candidate.step, part));
  }
  const int reading_rank = candidate.readers.begin()->second[0];
  const int first_part = candidate.readers.begin()->first;
  const std::string path = directory.path_of(candidate.step, first_part);
  FirstFile first{.found = {.step = candidate.step, .path = path, .settings = {}, .notes = {}}};
  std::string message;
  run_or_fail_all(transport, failure_policy, [&] {
    with_path(path, [&] {
      if (transport.rank() != reading_rank) {
        meanwhile(first_part);
        return;
      }
      const Header& header = open(first_part);
      try {
        first.found.history = read_history(path, header);
      } catch (const Damaged& error) {
        first.history_damage = error.what();
      }
      message =
          detail::serialize(std::tie(header.parts, header.set, header.settings, header.notes,
                                     header.progress, first.found.history, first.history_damage));
    });
  });
  std::istringstream received(detail::gather_text(transport, message)[reading_rank]);
  detail::BinaryReader(received).read(first.parts, first.set, first.found.settings,
                                      first.found.notes, first.progress, first.found.history,
                                      first.history_damage);
  return first;
}

/// Loads one checkpoint. The files may have been written by any number of ranks.
class Loader {
 public:
  Loader(Transport& transport, const CheckpointDirectory& directory, Candidate candidate,
         const StateLayout& layout, StateDict& state)
      : transport_(transport),
        directory_(directory),
        candidate_(std::move(candidate)),
        layout_(layout),
        state_(state),
        found_checksums_(layout.arrays().size()) {}

  Found load() {
    // A shared file that all ranks can read is checked while it is loaded, which saves reading it
    // twice. Other files are checked first, each by one rank.
    const auto& [first_part, first_readers] = *candidate_.readers.begin();
    const bool all_read_one_file =
        first_part == shared_part && std::ssize(first_readers) == transport_.size();
    first_ = read_first_file(
        transport_, directory_, candidate_,
        [&](int part) -> const Header& {
          const Header& header = open(part).header();
          layout_.require_compatible(header, rows_);
          require_valid_scalars(state_, header.progress);
          return header;
        },
        [&](int part) {
          if (all_read_one_file) open(part);
        });
    require_all_parts();

    const std::map<int, std::string> assigned = assigned_files();
    find_optional_names();
    run_or_fail_all(transport_, failure_policy, [&] {
      for (const auto& file : assigned) {
        with_path(file.second, [&] {
          FileReader& reader = open(file.first);
          require_same_save(reader.header(), file.first);
          if (!all_read_one_file) require_checksums(reader);
          note_optional_arrays(reader.header().arrays);
        });
      }
    });
    mark_optional_arrays();

    const std::vector<Segment> segments = layout_.segments();
    std::vector<Segment> missing;
    run_or_fail_all(transport_, failure_policy, [&] { missing = read_reachable_files(segments); });
    forward_missing_segments(transport_, layout_, missing, assigned);
    if (all_read_one_file) compare_checksums(segments);

    run_or_fail_all(transport_, failure_policy, [&] {
      with_path(first_.found.path, [&] {
        // The history is judged last, because damage to the checkpoint spoils its checksum too.
        if (!first_.history_damage.empty()) throw Damaged(first_.history_damage);
        assign_scalars(state_, first_.progress);
        state_.commit();
      });
    });
    return first_.found;
  }

 private:
  std::string path_of(int part) const { return directory_.path_of(candidate_.step, part); }

  /// Returns the reader of a part's file. The last file stays open, so that a rank which needs only
  /// one reads its header only once.
  FileReader& open(int part) {
    if (!reader_ || part != open_part_) {
      rows_ = reader_.emplace(path_of(part)).header().arrays.find_all(layout_.arrays());
      open_part_ = part;
    }
    return *reader_;
  }

  void require_all_parts() {
    std::map<int, std::vector<int>>& readers = candidate_.readers;
    if ((first_.parts == 0) != readers.contains(shared_part)) {
      throw Damaged(detail::concat(
          first_.found.path, " is not where it was written",
          first_.parts == 0 ? ""
                            : ": it is one rank's part, so give the folder that holds ckpt_0"));
    }
    // Any further files are left from a job of more ranks.
    std::erase_if(readers, [&](const auto& file) { return file.first >= first_.parts; });
    for (int part = 0; part < first_.parts; ++part) {
      if (directory_.has_folder(part)) continue;
      throw Refusal(detail::concat("the checkpoint of step ", candidate_.step, " was saved by ",
                                   first_.parts, " ranks, but no rank can read the folder ",
                                   FileName{.part = part}.folder_in(directory_.root())));
    }
    for (int part = 0; part < first_.parts; ++part) {
      if (!readers.contains(part)) throw Damaged(path_of(part) + " is missing");
    }
  }

  /// Returns the paths, by part, of the files that this rank checks and serves on behalf of all.
  /// The files are spread over the ranks that can read them.
  std::map<int, std::string> assigned_files() const {
    std::map<int, std::string> assigned;
    for (const auto& [part, readers] : candidate_.readers) {
      if (readers[std::max(part, 0) % readers.size()] == transport_.rank())
        assigned[part] = path_of(part);
    }
    return assigned;
  }

  void require_same_save(const Header& header, int part) const {
    if (header.step != candidate_.step)
      throw Damaged(detail::concat("it holds step ", header.step));
    if (header.set != first_.set || header.part != std::max(part, 0))
      throw Damaged("it was not written together with " + first_.found.path);
  }

  static void require_checksums(FileReader& reader) {
    const ArrayIndex& arrays = reader.header().arrays;
    for (std::size_t row = 0; row < arrays.size(); ++row) {
      if (!reader.checksum_holds(row)) throw Damaged(checksum_mismatch(arrays.path(row)));
    }
  }

  // An optional array is present if any file has some of it. The rank that opens a file need not
  // hold any of that array, so the ranks first tell each other the names to look for.

  void find_optional_names() {
    std::set<std::string> mine;
    for (const StateEntry& entry : state_.entries) {
      if (entry.is_optional && !entry.is_scalar) mine.insert(entry.name);
    }
    detail::gather_serialized(transport_, mine, [&](int /*rank*/, std::set<std::string> theirs) {
      optional_names_.merge(theirs);
    });
  }

  void note_optional_arrays(const ArrayIndex& arrays) {
    for (const std::string& name : optional_names_) {
      for (std::size_t row = 0; row < arrays.size(); ++row) {
        if (arrays.path(row).starts_with(name)) optional_paths_.append(arrays.path(row)) += '\0';
      }
    }
  }

  void mark_optional_arrays() {
    if (optional_names_.empty()) return;
    std::vector<bool> is_stored(layout_.arrays().size());
    std::size_t array = 0;
    for (const std::string& paths : detail::gather_text(transport_, optional_paths_)) {
      for (std::size_t start = 0; start < paths.size(); start = paths.find('\0', start) + 1) {
        array = layout_.arrays().find(&paths[start], array + 1);
        if (array != ArrayIndex::absent) is_stored[array] = true;
      }
    }
    for (const StateLayout::Part& part : layout_.parts()) {
      StateEntry& entry = state_.entries[part.entry];
      if (entry.is_optional) entry.is_present = is_stored[part.array];
    }
  }

  /// Reads from the files that this rank can open, and returns what they lack of `segments`. It
  /// starts with this rank's own part, which has all that it needs if the ranks are as they were.
  std::vector<Segment> read_reachable_files(std::span<const Segment> segments) {
    std::vector<int> parts;
    for (const auto& [part, readers] : candidate_.readers) {
      if (std::ranges::binary_search(readers, transport_.rank())) parts.push_back(part);
    }
    std::ranges::rotate(parts, std::ranges::lower_bound(parts, transport_.rank()));
    std::vector<Segment> gaps;
    for (const int part : parts) {
      if (segments.empty()) break;
      with_path(path_of(part), [&] {
        FileReader& reader = open(part);
        require_same_save(reader.header(), part);
        ParallelRead reads(segments.size());
        gaps = read_segments(reader, segments, reads);
        reads.run(state_.executor, path_of(part));
      });
      segments = gaps;
    }
    return {segments.begin(), segments.end()};
  }

  /// Reads what the open file has of some segments, and returns the gaps.
  std::vector<Segment> read_segments(FileReader& reader, std::span<const Segment> wanted,
                                     ParallelRead& reads) {
    std::vector<Segment> gaps;
    for (const Segment& segment : wanted) {
      std::int64_t next = segment.extent.offset;
      const auto add_gap_up_to = [&](std::int64_t end) {
        if (end > next) gaps.push_back(segment.subrange({.offset = next, .bytes = end - next}));
      };
      reader.for_each_range(rows_[segment.array], segment.extent, [&](const StoredRange& range) {
        add_gap_up_to(range.extent.offset);
        next = range.extent.end();
        read_range(reader, range, segment.subrange(range.extent), reads);
      });
      add_gap_up_to(segment.extent.end());
    }
    return gaps;
  }

  /// Leaves the range to `reads` if it can go straight from the file to host memory. Otherwise it
  /// is read at once, through HDF5.
  void read_range(FileReader& reader, const StoredRange& range, const Segment& segment,
                  ParallelRead& reads) {
    const ArrayIndex& stored = reader.header().arrays;
    if (stored.spec(range.row).type != layout_.arrays().spec(segment.array).type)
      throw Damaged(detail::concat(stored.path(range.row), " is of another type"));
    std::uint64_t& checksum = found_checksums_[segment.array];
    if (const auto position = reader.position_of(range); position && segment.on_host) {
      reads.add(*position, std::span(segment.data, segment.extent.bytes), segment.extent.offset,
                checksum);
      return;
    }
    for_each_block(range.extent, block_bytes, [&](Extent part) {
      const std::span<const std::byte> bytes = reader.read(range, part);
      checksum += detail::array_checksum(bytes, part.offset);
      segment.subrange(part).store(state_.executor, bytes);
    });
  }

  /// Every rank has read all of a replicated array. The ranks add up their sums for the others,
  /// which they identify by their rows in the one file that all have open.
  void compare_checksums(const std::vector<Segment>& segments) {
    const ArrayIndex& stored = open(shared_part).header().arrays;
    std::vector<std::uint64_t> mine;  // A row and a sum for each segment that is not replicated.
    for (const Segment& segment : segments) {
      if (segment.is_replicated) continue;
      mine.insert(mine.end(),
                  {rows_[segment.array], std::exchange(found_checksums_[segment.array], 0)});
    }
    std::vector<std::uint64_t> sums(stored.size());
    const auto add = [&](int /*rank*/, const std::vector<std::uint64_t>& theirs) {
      for (std::size_t i = 0; i < theirs.size(); i += 2) {
        // Another node's file of this name may be a different one. A checksum then fails.
        if (theirs[i] < sums.size()) sums[theirs[i]] += theirs[i + 1];
      }
    };
    detail::gather_serialized(transport_, mine, add);
    run_or_fail_all(transport_, failure_policy, [&] {
      with_path(first_.found.path, [&] {
        for (const Segment& segment : segments) {
          const std::size_t row = rows_[segment.array];
          if (found_checksums_[segment.array] + sums[row] != stored.checksum(row))
            throw Damaged(checksum_mismatch(stored.path(row)));
        }
      });
    });
  }

  Transport& transport_;
  const CheckpointDirectory& directory_;
  Candidate candidate_;
  const StateLayout& layout_;
  StateDict& state_;
  FirstFile first_{};
  std::optional<FileReader> reader_;
  int open_part_ = shared_part;
  std::vector<std::size_t> rows_;  ///< For each array of the layout, its row in the open file.
  std::set<std::string> optional_names_;  ///< The names of the optional arrays of all ranks.
  /// The paths of those that this rank's assigned files have, each followed by a NUL.
  std::string optional_paths_;
  /// For each array of the layout, the checksum of the ranges that have been read.
  std::vector<std::uint64_t> found_checksums_;
};

}  // namespace

Found peek_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate) {
  std::optional<FileReader> reader;
  const auto open = [&](int part) -> const Header& {
    return reader.emplace(directory.path_of(candidate.step, part)).header();
  };
  return read_first_file(transport, directory, candidate, open, [](int /*part*/) {}).found;
}

Found load_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate, const StateLayout& layout, StateDict& state) {
  return Loader(transport, directory, candidate, layout, state).load();
}

}  // namespace fusedstep::checkpoint
