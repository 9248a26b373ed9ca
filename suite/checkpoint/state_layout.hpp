#pragma once

#include <cstddef>
#include <vector>

#include <fusedstep/suite/checkpoint/segment.hpp>

namespace fusedstep::checkpoint {

/// Says where each array of a `StateDict` goes in a checkpoint. The path is the entry's name, then
/// the worker if it has one, then the parameter's name if it has one: "weights/fc1.weight", or
/// "errors/3/fc1.weight" for worker 3. A replicated array with a value for each of its parameter's
/// has that parameter's shape, and any other is flat.
class StateLayout {
 public:
  /// An entry of the state, and the array that it is a part or the whole of.
  struct Part {
    std::size_t entry;  ///< A position in `StateDict::entries`.
    std::size_t array;  ///< A row of `arrays`.
  };

  /// Refuses a state that a file cannot hold. The state must outlive the layout.
  StateLayout(const StateDict& state, const Run& run);

  const StateDict& state() const { return state_; }
  /// Returns the settings of the state and of the run together.
  const Settings& settings() const { return settings_; }
  /// Returns whether the state is saved in a packed file. The automatic choice depends on the
  /// parameters' sizes alone, so it is the same at all steps and for any number of ranks.
  bool is_packed(FileLayout asked) const;

  /// Returns the paths and specs of the arrays that this rank has some of. Unless an array is
  /// replicated, no rank knows its size, and the shape is empty.
  const ArrayIndex& arrays() const { return arrays_; }
  /// Returns all entries but the scalars, in the order of their arrays and offsets.
  const std::vector<Part>& parts() const { return parts_; }
  /// Returns the entries that are present, in that order. Only a replicated one may be empty.
  std::vector<Segment> segments() const;

  /// Refuses a checkpoint with other settings, other parameters or other replicated arrays. `rows`
  /// is `header.arrays.find_all(arrays())`.
  void require_compatible(const Header& header, std::span<const std::size_t> rows) const;

 private:
  const StateDict& state_;
  Settings settings_;
  ArrayIndex arrays_;
  std::vector<Part> parts_;
};

}  // namespace fusedstep::checkpoint
