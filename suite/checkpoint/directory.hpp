#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/errors.hpp>

namespace fusedstep::checkpoint {

/// A checkpoint has one part for each rank, numbered like the ranks, or else this single part.
inline constexpr int shared_part = -1;

/// Identifies one file of one checkpoint.
struct FileName {
  std::int64_t step = 0;
  int part = shared_part;

  std::string folder_in(const std::string& root) const;
  std::string path_in(const std::string& root) const;
  /// Returns the name that a rank's complete file has until the other ranks' files are complete
  /// too.
  std::string staged_in(const std::string& root) const { return path_in(root) + ".staged"; }
  auto operator<=>(const FileName& other) const = default;
};

/// The files that this process sees in a folder of checkpoints.
struct Listing {
  explicit Listing(const std::string& root);

  std::set<FileName> files, staged;
  std::set<FileName> histories;  ///< The checkpoints whose history file exists.
  std::set<int> folders;         ///< The ranks whose `ckpt_<rank>` folder can be read.
};

/// A checkpoint that may be resumed, if it is not damaged.
struct Candidate {
  std::int64_t step;
  std::map<int, std::vector<int>> readers;  ///< For each part, the ranks that can read its file.
};

/// Names, locks, commits and deletes the files in a folder of checkpoints. A rank may see only some
/// of them, as on disks that the nodes do not share. The functions that are not const are
/// collective.
class CheckpointDirectory {
 public:
  /// Locks the folder, and completes a commit that was cut short.
  CheckpointDirectory(std::string root, Transport& transport, std::vector<std::string>& warnings);

  const std::string& root() const { return root_; }
  bool empty() const { return readers_.empty(); }
  /// Returns the checkpoints, newest first.
  std::vector<Candidate> candidates() const;
  /// Returns whether any rank can read the folder of a part.
  bool has_folder(int part) const { return folders_.contains(part); }
  std::string path_of(std::int64_t step, int part) const {
    return FileName{.step = step, .part = part}.path_in(root_);
  }
  std::string scratch_folder(int part) const;

  /// Creates an empty file for this rank's part in the scratch folder, and returns its path, which
  /// no earlier job has used. Fails if another job has saved here since this one looked.
  std::string begin_save(FileName name);
  /// Renames the files that the ranks have written to their final names.
  void commit(const std::string& written, FileName name);
  /// Removes what `begin_save` and a failed write have left.
  void clear_scratch(int part) const;
  /// Deletes the files of the steps before `first_kept`.
  void prune(std::int64_t first_kept);

 private:
  void lock(std::vector<std::string>& warnings);
  void claim_folder(const std::string& token);
  unsigned mode_for(FileName name) const;
  void gather_listings(const Listing& mine);
  void remove_files(const std::function<bool(const FileName&)>& should_remove);
  /// Returns whether this rank creates and renames the file of its part.
  bool owns_file(int part) const { return part != shared_part || transport_.rank() == 0; }

  std::string root_;
  Transport& transport_;
  std::optional<FileDescriptor> lock_;
  std::string last_token_;  ///< What rank 0 last saw in the lock's file, or wrote there.
  std::map<FileName, std::vector<int>> readers_;  ///< For each file, the ranks that can read it.
  std::set<int> folders_;
  std::vector<std::string>
      leftovers_;  ///< Paths that killed jobs left. The first save removes them.
};

}  // namespace fusedstep::checkpoint
