#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>

namespace fusedstep::checkpoint {

/// Texts by name.
using Settings = std::map<std::string, std::string>;

/// A mistake, or a checkpoint that does not fit. All ranks throw it together.
class Refusal : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A checkpoint could not be written. All ranks throw it together, and earlier ones are intact.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct TensorInfo {
  std::string name;
  std::vector<std::int64_t> shape = {};  ///< Or none, for a flat one.
};

/// What only the caller knows of a run. It must be the same on all ranks.
struct Run {
  /// One for each of the optimizer's tensors, or none to have them numbered.
  std::vector<TensorInfo> tensors = {};
  /// What else the result depends on, such as the data, the batch and the rates.
  Settings settings = {};
};

struct FolderOptions {
  /// How many checkpoints are kept, or 0 for all.
  int keep = 2;
  /// Whether each rank writes a file in `ckpt_<rank>/`, rather than all one file.
  bool per_rank = false;
  /// Whether ranks write one file at once, where HDF5 can. Otherwise they take turns.
  bool parallel = true;
};

/// A checkpoint that has been found.
struct Found {
  std::int64_t step;
  std::string path;
  Settings settings, notes;
  /// The text that was given to `save`, or an empty one if its file is gone.
  std::string history = {};
};

/// The checkpoints of one run. While it lives, no other job can open the folder. Building it and
/// its calls are collective, and no other collective of the transport may be in flight.
class Folder {
 public:
  /// Makes the folder if need be.
  Folder(const std::string& path, std::shared_ptr<Transport> transport,
         const FolderOptions& options = {});
  Folder(Folder&& other) noexcept;
  Folder& operator=(Folder&& other) noexcept;
  ~Folder();

  /// Not collective.
  bool empty() const;
  /// The newest checkpoint that opens, for settings that are needed to build the optimizer.
  std::optional<Found> peek();

  /// Loads the newest whole checkpoint, or returns nothing if there is none at all. Refuses one of
  /// other settings or tensors before it changes anything. If all are damaged it refuses too, but
  /// may have overwritten the optimizer's arrays.
  std::optional<Found> resume(DistributedOptimizer& optimizer, const Run& run = {});

  /// Saves all that the next step depends on, and then deletes what is beyond `keep`. `step` must
  /// be later than the last, and a folder that was not empty must have been resumed. `notes` come
  /// back as they are, for such as a position in the data. So does rank 0's `history`, a text of
  /// any length for what may differ between equal runs, such as a log with times; it is stored in
  /// a file beside the checkpoint. Returns the path of this rank's file.
  std::string save(std::int64_t step, DistributedOptimizer& optimizer, const Run& run = {},
                   const Settings& notes = {}, const std::string& history = {});
  /// The folder in which this rank's unfinished files lie during `save`. It holds nothing else, so
  /// a program may remove it on a fatal signal. Not collective.
  std::string scratch_folder() const;

  /// What the user should be told since the last call, such as of a damaged checkpoint that was
  /// passed over. Not collective.
  std::vector<std::string> take_warnings();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

struct ArrayInfo {
  std::string path, type;
  std::vector<std::int64_t> shape;
  std::int64_t bytes;
  bool whole;  ///< Whether its checksum holds.
};

struct Inspection {
  Found found;
  int part, parts;  ///< Of a rank's own file; otherwise 0 and 0.
  Settings progress;
  std::vector<ArrayInfo> arrays;
  /// A number that the ranks' files of one save have in common.
  std::uint64_t set = 0;
  /// Why `resume` would pass over this file, or empty if the file itself gives no reason.
  std::string damage = {};
};

/// Reads all of one file. Throws `std::invalid_argument` if it does not open as a checkpoint.
Inspection inspect(const std::string& path);

/// The paths of the checkpoint files in a folder, oldest first.
std::vector<std::string> list_files(const std::string& folder);

/// Such as "1.10.8, parallel". Empty in a build without HDF5, in which all else here refuses.
std::string hdf5_library();

/// Turns HDF5's own printing off for this thread. Calls here print nothing in any case, but HDF5
/// 1.10 leaks a record that it finds damaged, and complains of that as the program ends.
void silence_hdf5();

}  // namespace fusedstep::checkpoint
