#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include <fusedstep/suite/train/saving_options.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {

/// Decides when a training saves, and what it stores beside the optimizer's state. Its functions
/// are collective unless they say otherwise, and throw `SharedFailure`.
class CheckpointPolicy {
 public:
  /// Refuses a folder that has checkpoints, unless it is to be resumed.
  CheckpointPolicy(const Ranks& ranks, SavingOptions options);

  /// Returns the newest checkpoint that opens, without its arrays, or nothing if the folder is
  /// empty. It takes over that checkpoint's warnings, and the options of saving that were not
  /// given.
  std::optional<checkpoint::Found> peek();
  /// Adds the warnings that `peek` has read to those of this launch, since the report has the times
  /// of earlier launches too. Later checkpoints keep them all. Not collective.
  void merge_warnings(boost::json::object& warnings);

  /// Loads the newest checkpoint into the trainer. Returns false if there is none.
  bool resume(Trainer& trainer);
  /// Returns the history of the checkpoint that was resumed, or null if it has no history file.
  const boost::json::value& history() const { return history_; }

  /// Not collective. Returns whether the step just taken is to be saved, as the last one always is.
  bool is_due(const Trainer& trainer) const;
  /// Saves the step just taken, unless it is saved already.
  void save(Trainer& trainer, boost::json::object history);
  /// Saves the present state as the checkpoint of the step `label`.
  void save_as(Trainer& trainer, std::int64_t label, const std::string& history_text = "");
  /// Returns the path of the checkpoint that was last resumed or saved.
  const std::string& last_path() const { return last_path_; }
  /// Returns the commit that wrote the resumed checkpoint, or an empty text if that has none.
  const std::string& resumed_commit() const { return resumed_commit_; }

 private:
  void open_folder();
  /// Runs a call of the folder within the time-out, gives its errors their exit codes, and prints
  /// its warnings.
  template <class Call>
  void call_folder(const char* name, const Call& call);

  const Ranks& ranks_;
  SavingOptions options_;
  std::optional<checkpoint::Folder> folder_;
  boost::json::value history_;
  boost::json::object warnings_;
  std::set<std::string> printed_warnings_;  ///< The folder's warnings, which are printed once each.
  std::int64_t last_step_ = -1;
  std::string last_path_, resumed_commit_;
};

}  // namespace fusedstep::suite
