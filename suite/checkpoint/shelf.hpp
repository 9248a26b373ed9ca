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
#include <fusedstep/suite/checkpoint/together.hpp>

namespace fusedstep::checkpoint {

/// The part of a checkpoint that is one shared file. Other parts are a rank's number.
inline constexpr int shared_part = -1;

struct FileName {
  std::int64_t step;
  int part;

  std::string folder_in(const std::string& root) const;
  std::string path_in(const std::string& root) const;
  /// Where it waits, whole, until the other ranks' files are too.
  std::string staged_in(const std::string& root) const { return path_in(root) + ".staged"; }
  auto operator<=>(const FileName& other) const = default;
};

/// What this process can read in a folder of checkpoints.
struct Listing {
  explicit Listing(const std::string& root);

  std::set<FileName> files, staged;
  std::set<FileName> histories;  ///< The checkpoints that these belong to.
  std::set<int> folders;         ///< Of ranks.
};

/// The files of one step, and for each part the ranks that can read it.
struct Candidate {
  std::int64_t step;
  std::map<int, std::vector<int>> readers;
};

/// The files of a folder, which ranks may each see only some of. All functions but the const ones
/// are collective.
class Shelf {
 public:
  /// Locks the folder, and completes a commit that was cut short.
  Shelf(std::string root, Transport& transport, std::vector<std::string>& warnings);

  const std::string& root() const { return root_; }
  bool empty() const { return readers_.empty(); }
  /// The newest first.
  std::vector<Candidate> candidates() const;
  bool has_folder(int part) const { return folders_.contains(part); }

  std::string scratch_folder(int part) const;

  /// Creates an empty file for this rank's part in the scratch folder, and returns its path, which
  /// no earlier job has used. Fails if another job has saved here since this one looked.
  std::string begin(FileName name);
  /// Gives the files that all ranks have written their names.
  void commit(const std::string& written, FileName name);
  /// Not collective. Removes what `begin` and a failed write have left.
  void clear_scratch(int part) const;
  /// Deletes the files of steps before that one.
  void prune(std::int64_t first_kept);

 private:
  void lock(std::vector<std::string>& warnings);
  void mark_save(const std::string& token);
  unsigned mode_for(FileName name) const;
  void survey(const Listing& mine);
  void remove_files(const std::function<bool(const FileName&)>& goes);
  bool writes(int part) const { return part != shared_part || transport_.rank() == 0; }

  std::string root_;
  Transport& transport_;
  std::optional<Descriptor> lock_;
  std::string last_token_;  ///< What rank 0 last saw in the lock's file, or wrote there.
  std::map<FileName, std::vector<int>> readers_;
  std::set<int> folders_;
  std::vector<std::string> litter_;  ///< Of jobs that were killed. It goes with the first save.
};

}  // namespace fusedstep::checkpoint
