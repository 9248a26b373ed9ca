#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include <fusedstep/suite/train/saving_options.hpp>
#include <fusedstep/suite/train/trainer.hpp>

namespace fusedstep::suite {

/// A training's folder of checkpoints. Its functions are collective, and throw `SharedFailure`.
class CheckpointPolicy {
 public:
  /// Refuses a folder that has checkpoints, unless it is to be resumed.
  CheckpointPolicy(const Ranks& ranks, SavingOptions options);

  /// Gives the axes of a training what they leave open and a checkpoint has fixed: the workers, the
  /// steps that lengths are shares of, and whether rate and batch were searched for.
  void adopt_into(boost::json::object& axes);
  /// After that, the checkpoint's `lr` or `batch`, if there is one. Not collective.
  std::optional<std::string> stored(const std::string& setting) const;
  /// Likewise, adds the warnings of earlier launches to those of this one, since the report has
  /// their times too. Later checkpoints keep them all. Not collective.
  void share_warnings(boost::json::object& warnings);

  /// Returns false if there is no checkpoint.
  bool resume(Trainer& trainer);
  /// What `save` was given for the checkpoint that was resumed, or null if that is lost.
  const boost::json::value& history() const { return history_; }

  /// Not collective. The last step always is.
  bool is_due(const Trainer& trainer) const;
  /// Does nothing if that step is saved already.
  void save(Trainer& trainer, boost::json::object history);
  void save_as(Trainer& trainer, std::int64_t label, const std::string& history_text = "");
  /// Of the checkpoint that was last resumed or saved.
  const std::string& last_path() const { return last_path_; }

 private:
  template <class Call>
  void guarded(const char* name, const Call& call);

  const Ranks& ranks_;
  SavingOptions options_;
  std::optional<checkpoint::Folder> folder_;
  checkpoint::Settings stored_;
  boost::json::value history_;
  boost::json::object warnings_;
  std::set<std::string> told_;  ///< The folder's warnings, which are printed once each.
  std::int64_t last_step_ = -1;
  std::string last_path_;
};

}  // namespace fusedstep::suite
