#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

/// Says where each array of a `StateDict` goes in a checkpoint. The path is the entry's name, then
/// the worker if it has one, then the parameter's name if it has one: "weights/fc1.weight", or
/// "errors/3/fc1.weight" for worker 3. A replicated array with a value for each of its parameter's
/// has that parameter's shape, and any other is flat.
class StateLayout {
 public:
  /// Refuses a state that a file cannot hold. The state must outlive the layout.
  StateLayout(const StateDict& state, const Run& run);

  const StateDict& state() const { return state_; }
  /// Returns the settings of the state and of the run together.
  const Settings& settings() const { return settings_; }
  /// Returns the path of `state().entries[entry]`, which must not be a scalar.
  const std::string& path_of(std::size_t entry) const { return paths_[entry]; }
  /// Returns the spec of an array that this rank has some of. Unless the array is replicated, no
  /// rank knows its size, and the shape is empty.
  const ArraySpec& spec_of(const std::string& path) const { return arrays_.at(path).spec; }

  /// Returns the replicated arrays that are present, in the order of their paths.
  std::vector<Segment> replicated_segments() const { return segments(true); }
  /// Returns this rank's parts of the other arrays that are present, by path and offset.
  std::vector<Segment> local_segments() const { return segments(false); }

  /// Refuses a checkpoint with other settings, other parameters or other replicated arrays.
  void require_compatible(const Header& header) const;

 private:
  struct Array {
    ArraySpec spec;
    const StateEntry* first_entry;
  };

  std::vector<Segment> segments(bool replicated) const;

  const StateDict& state_;
  Settings settings_;
  std::vector<std::string> paths_;       ///< For each entry.
  std::map<std::string, Array> arrays_;  ///< By path.
};

}  // namespace fusedstep::checkpoint
