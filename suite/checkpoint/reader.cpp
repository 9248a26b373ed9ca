#include <algorithm>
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

using Names = std::set<std::string>;

/// Collective. Returns the names that any rank has.
Names union_over_ranks(Transport& transport, const Names& mine) {
  Names all;
  detail::gather_serialized(transport, mine,
                            [&](int /*rank*/, Names theirs) { all.merge(theirs); });
  return all;
}

/// What all ranks learn from a checkpoint's first file, which only one of them opens for it.
struct FirstFile {
  Found found;
  std::int64_t parts = 0;
  std::uint64_t set = 0;
  Settings progress = {};
  std::string history_damage = {};  ///< What is wrong with the history file, if anything.
};

/// Collective. `check` sees the header on the rank that reads it, and may refuse it.
FirstFile read_first_file(Transport& transport, const CheckpointDirectory& directory,
                          const Candidate& candidate,
                          const std::function<void(const Header&)>& check) {
  for (const auto& [part, readers] : candidate.readers) {
    if (readers.empty())
      throw Refusal("no rank may read " + directory.path_of(candidate.step, part));
  }
  const int reading_rank = candidate.readers.begin()->second[0];
  const std::string path = directory.path_of(candidate.step, candidate.readers.begin()->first);
  FirstFile first{.found = {.step = candidate.step, .path = path, .settings = {}, .notes = {}}};
  std::string message;
  run_or_fail_all(transport, failure_policy, [&] {
    if (transport.rank() != reading_rank) return;
    with_path(path, [&] {
      const Header header = FileReader(path).header;
      check(header);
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
        staging_(state.executor) {}

  Found load() {
    find_optional_names();
    first_ = read_first_file(transport_, directory_, candidate_, [&](const Header& header) {
      layout_.require_compatible(header);
      require_valid_scalars(state_, header.progress);
      note_optional_datasets(header);
    });
    require_all_parts();

    // A shared file that all ranks can read is checked while it is loaded, which saves reading it
    // twice. Other files are checked first, each by one rank.
    const bool checks_while_loading =
        first_.parts == 0 && std::ssize(candidate_.readers.begin()->second) == transport_.size();
    const std::map<int, std::string> assigned = assigned_files();
    if (!checks_while_loading) {
      run_or_fail_all(transport_, failure_policy, [&] {
        for (const auto& [part, path] : assigned) check_file(part, path);
      });
    }

    mark_optional_arrays();
    std::vector<Segment> missing = layout_.replicated_segments();
    const std::vector<Segment> local = layout_.local_segments();
    missing.insert(missing.end(), local.begin(), local.end());
    std::erase_if(missing, [](const Segment& segment) { return segment.extent.bytes == 0; });
    run_or_fail_all(transport_, failure_policy, [&] { read_reachable_files(missing); });
    forward_missing_segments(transport_, staging_, missing, assigned);
    if (checks_while_loading) compare_checksums(local);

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
  struct Checksums {
    std::uint64_t stored = 0;
    std::uint64_t found = 0;  ///< Of the ranges that have been read.
  };

  std::string path_of(int part) const { return directory_.path_of(candidate_.step, part); }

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

  void check_file(int part, const std::string& path) {
    with_path(path, [&] {
      FileReader reader(path);
      require_same_save(reader.header, part);
      for (const auto& [array, dataset] : reader.header.datasets) {
        if (!reader.checksum_holds(array)) throw Damaged(checksum_mismatch(array));
      }
      note_optional_datasets(reader.header);
    });
  }

  // An optional array is present if any file has some of it. The rank that opens a file need not
  // hold any of that array, so the ranks first tell each other the names to look for.

  void find_optional_names() {
    for (const StateEntry& entry : state_.entries) {
      if (entry.is_optional && !entry.is_scalar) optional_names_.insert(entry.name);
    }
    optional_names_ = union_over_ranks(transport_, optional_names_);
  }

  void note_optional_datasets(const Header& header) {
    for (const auto& [path, dataset] : header.datasets) {
      for (const std::string& name : optional_names_) {
        if (path.starts_with(name)) optional_paths_.insert(path);
      }
    }
  }

  void mark_optional_arrays() {
    const Names stored = union_over_ranks(transport_, optional_paths_);
    for (std::size_t i = 0; i < state_.entries.size(); ++i) {
      StateEntry& entry = state_.entries[i];
      if (entry.is_optional && !entry.is_scalar)
        entry.is_present = stored.contains(layout_.path_of(i));
    }
  }

  /// Reads from the files that this rank can open, and leaves in `missing` what they lack. It
  /// starts with this rank's own part, which has all that it needs if the ranks are as they were.
  void read_reachable_files(std::vector<Segment>& missing) {
    std::vector<int> parts;
    for (const auto& [part, readers] : candidate_.readers) {
      if (std::ranges::binary_search(readers, transport_.rank())) parts.push_back(part);
    }
    std::ranges::rotate(parts, std::ranges::lower_bound(parts, transport_.rank()));
    for (const int part : parts) {
      if (missing.empty()) break;
      with_path(path_of(part), [&] {
        FileReader reader(path_of(part));
        require_same_save(reader.header, part);
        ParallelRead reads;
        missing = read_segments(reader, missing, reads);
        reads.run(state_.executor, path_of(part));
      });
    }
  }

  /// Reads what a file has of some segments, and returns the gaps.
  std::vector<Segment> read_segments(FileReader& reader, const std::vector<Segment>& wanted,
                                     ParallelRead& reads) {
    std::vector<Segment> gaps;
    for (const Segment& segment : wanted) {
      std::int64_t next = segment.extent.offset;
      const auto add_gap_up_to = [&](std::int64_t end) {
        if (end > next) gaps.push_back(segment.subrange({.offset = next, .bytes = end - next}));
      };
      for (const StoredRange& range : reader.find(segment.path, segment.extent)) {
        add_gap_up_to(range.extent.offset);
        next = range.extent.end();
        read_range(reader, segment.subrange(range.extent), range.dataset_offset, reads);
      }
      add_gap_up_to(segment.extent.end());
    }
    return gaps;
  }

  /// Leaves the range to `reads` if it can go straight from the file to host memory. Otherwise it
  /// is read at once, through HDF5.
  void read_range(FileReader& reader, const Segment& segment, std::int64_t dataset_offset,
                  ParallelRead& reads) {
    const Dataset& dataset = reader.header.datasets.at(segment.path);
    if (dataset.spec.type != layout_.spec_of(segment.path).type)
      throw Damaged(segment.path + " is of another type");
    std::uint64_t& checksum =
        checksums_.emplace(segment.path, Checksums{.stored = dataset.checksum}).first->second.found;
    if (const auto position = reader.file.position_of(segment.path); position && segment.on_host) {
      reads.add(*position + dataset_offset, std::span(segment.data, segment.extent.bytes),
                segment.extent.offset, checksum);
      return;
    }
    staging_.copy_in(segment, [&](std::span<std::byte> bytes, std::int64_t offset) {
      reader.file.read(segment.path, dataset_offset + offset - segment.extent.offset, bytes);
      checksum += detail::array_checksum(bytes, offset);
    });
  }

  /// Every rank has read all of a replicated array. The ranks add up their sums for the others.
  void compare_checksums(const std::vector<Segment>& local) {
    using Sums = std::map<std::string, std::uint64_t>;
    Sums mine;
    for (const Segment& segment : local)
      mine[segment.path] += std::exchange(checksums_.at(segment.path).found, 0);
    detail::gather_serialized(transport_, mine, [&](int /*rank*/, const Sums& theirs) {
      for (const auto& [array, sum] : theirs) {
        if (mine.contains(array)) checksums_.at(array).found += sum;
      }
    });
    run_or_fail_all(transport_, failure_policy, [&] {
      with_path(first_.found.path, [&] {
        for (const auto& [array, sums] : checksums_) {
          if (sums.found != sums.stored) throw Damaged(checksum_mismatch(array));
        }
      });
    });
  }

  Transport& transport_;
  const CheckpointDirectory& directory_;
  Candidate candidate_;
  const StateLayout& layout_;
  StateDict& state_;
  HostStaging staging_;
  FirstFile first_{};
  Names optional_names_;  ///< The names of the optional arrays of all ranks.
  Names optional_paths_;  ///< The datasets of those that this rank has seen in a file.
  std::map<std::string, Checksums> checksums_;
};

}  // namespace

Found peek_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate) {
  return read_first_file(transport, directory, candidate, [](const Header& /*header*/) {}).found;
}

Found load_checkpoint(Transport& transport, const CheckpointDirectory& directory,
                      const Candidate& candidate, const StateLayout& layout, StateDict& state) {
  return Loader(transport, directory, candidate, layout, state).load();
}

}  // namespace fusedstep::checkpoint
