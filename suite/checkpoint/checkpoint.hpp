#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <fusedstep/comm/distributed_optimizer.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep::checkpoint {

/// Texts by name. A checkpoint takes up to 200 in one map, each of under 60,000 bytes.
using Settings = std::map<std::string, std::string>;

/// Reports a caller's mistake, or a checkpoint that does not fit the run. All ranks throw it.
class Refusal : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// Reports that a checkpoint could not be written. All ranks throw it, and the earlier checkpoints
/// are intact.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What only the caller knows of a run. It must be the same on all ranks.
struct Run {
  /// A name and a shape for each parameter, for an optimizer that was built without them; the other
  /// members are ignored. If this is empty, the checkpoint uses `Optimizer::parameters()`.
  std::vector<ParameterInfo> tensors = {};
  /// What else the result depends on, such as the data, the batch size and the learning rates.
  Settings settings = {};
};

/// How a file stores its arrays. A folder resumes from either kind, whichever it writes.
enum class FileLayout : std::uint8_t {
  automatic,  ///< Packed for over 2,000 parameters with a mean of under 262,144 values, else plain.
  plain,      ///< Each array is a dataset, which any HDF5 reader finds by its path.
  packed      ///< All arrays share one dataset and an index, which is faster if they are many.
};

/// How a `Folder` writes. The options must be the same on all ranks.
struct FolderOptions {
  /// How many checkpoints are kept, or 0 for all.
  int keep = 2;
  /// Whether each rank writes a file of its own in `ckpt_<rank>/`. Otherwise all write one file.
  bool per_rank = false;
  /// Whether the ranks write that one file at once, if HDF5 can. Otherwise they take turns.
  bool parallel = true;
  /// The layout of the files that are written.
  FileLayout layout = FileLayout::automatic;
};

/// Describes a checkpoint that was read.
struct Found {
  std::int64_t step;
  std::string path;   ///< The checkpoint's file, or the first of the ranks' files.
  Settings settings;  ///< The library's settings and those of `Run`.
  Settings notes;     ///< As they were given to `save`.
  /// The history that was given to `save`, or an empty text if its file is gone.
  std::string history = {};
};

/// The checkpoints of one run. While it lives, no other job can open the folder.
///
/// The constructor and the functions are collective unless they say otherwise, and no other
/// collective of the transport may be in flight.
class Folder {
 public:
  /// Opens and locks a folder, and creates it if it does not exist.
  /// @param path The folder. With `options.per_rank`, it may be on each node's own disk.
  /// @param transport The ranks of the job.
  /// @param options By default, all ranks write one file at once, and two checkpoints are kept.
  /// @throws Refusal If the folder cannot be used or another job has it open.
  Folder(const std::string& path, std::shared_ptr<Transport> transport,
         const FolderOptions& options = {});
  /// A folder can be moved, together with its lock, but not copied.
  Folder(Folder&& other) noexcept;
  Folder& operator=(Folder&& other) noexcept;
  ~Folder();

  /// Not collective.
  /// @return Whether the folder holds no checkpoint.
  bool empty() const;

  /// Reads no arrays, so that a run can learn the settings that it needs to build its optimizer.
  /// @return The newest checkpoint that opens, if there is one.
  /// @throws Refusal If that checkpoint is of a later format, or no rank may read it.
  std::optional<Found> peek();

  /// Loads the newest checkpoint that is not damaged. Any number of ranks may have saved it.
  /// @param optimizer Gets the weights, and all else that its next step depends on.
  /// @param run What was given to `save`. By default there are no settings of the caller's.
  /// @return The checkpoint, or nothing if the folder is empty.
  /// @throws Refusal If the checkpoint has other settings or parameters, before anything is
  ///   changed. Also if all checkpoints are damaged; the arrays may then have been overwritten.
  std::optional<Found> resume(DistributedOptimizer& optimizer, const Run& run = {});
  /// Does the same for any list of state, such as an optimizer's with entries of the caller's own.
  /// @param state Has its entries overwritten, and is then committed.
  /// @param run As above.
  std::optional<Found> resume(StateDict state, const Run& run = {});

  /// Saves all that the next step depends on, and then deletes the checkpoints beyond `keep`.
  /// @param step Names the checkpoint. It must be later than the last that was saved or resumed.
  /// @param optimizer Its parameters must be whole tensors, and not slices.
  /// @param run The settings that `resume` must be given again. By default there are none.
  /// @param notes Texts that come back as they are, such as a position in the data. By default
  ///   none.
  /// @param history A text of any length that comes back too; only rank 0's counts. It is stored in
  ///   a file beside the checkpoint, so it may differ between equal runs, as a log with times does.
  ///   By default there is none.
  /// @return The path of the file that this rank wrote to.
  /// @throws Refusal For a bad argument, or if the folder has checkpoints and was not resumed.
  /// @throws Failure If the files cannot be written.
  std::string save(std::int64_t step, DistributedOptimizer& optimizer, const Run& run = {},
                   const Settings& notes = {}, const std::string& history = {});
  /// Does the same for any list of state.
  /// @param state Its parameters, settings and replicated entries must be the same on all ranks.
  /// @param step,run,notes,history As above.
  std::string save(std::int64_t step, const StateDict& state, const Run& run = {},
                   const Settings& notes = {}, const std::string& history = {});

  /// Not collective.
  /// @return The folder that holds this rank's unfinished files during `save`. It holds nothing
  ///   else, so a program may remove it on a fatal signal.
  std::string scratch_folder() const;

  /// Not collective.
  /// @return The warnings since the last call, such as of a damaged checkpoint that was skipped.
  std::vector<std::string> take_warnings();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Describes one dataset of a checkpoint file.
struct ArrayInfo {
  std::string path;  ///< Such as "weights/fc1.weight".
  std::string type;  ///< Such as "f32".
  std::vector<std::int64_t> shape;
  std::int64_t bytes;
  bool whole;  ///< Whether its checksum holds.
};

/// What `inspect` finds in one file.
struct Inspection {
  Found found;
  /// The rank that wrote the file and the number of ranks, or both 0 if all ranks shared it.
  int part, parts;
  Settings progress;  ///< The scalars of the state, such as the number of steps.
  std::vector<ArrayInfo> arrays;
  /// A number that the ranks' files of one save have in common.
  std::uint64_t set = 0;
  /// Says which checksum of an array or of the history does not hold. Empty if all do.
  std::string damage = {};
};

/// Reads all of one file, and checks its checksums.
/// @param path A checkpoint file.
/// @return Its texts, its arrays and any damage.
/// @throws std::invalid_argument If the file does not open as a checkpoint.
Inspection inspect(const std::string& path);

/// @param folder A folder of checkpoints.
/// @return The paths of its checkpoint files, oldest first.
std::vector<std::string> list_files(const std::string& folder);

/// @return A text such as "1.10.8, parallel". It is empty in a build without HDF5, in which
///   `Folder` and `inspect` refuse.
std::string hdf5_library();

/// Turns HDF5's own printing off for this thread. The functions here print nothing in any case, but
/// HDF5 1.10 leaks a record that it finds damaged, and complains of that as the program ends.
void silence_hdf5();

}  // namespace fusedstep::checkpoint
