#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include <fusedstep/suite/reproduce/record.hpp>

namespace fusedstep::suite {

/// Finds the models, gradients and data sets of recorded cases by their content. It keeps the last
/// model and data set that it has read, so that a case which is defined later need not read them.
class InputSearch {
 public:
  /// @param options The places that the user has named, which are tried first.
  explicit InputSearch(ReproduceOptions options) : options_(std::move(options)) {}

  /// Not collective. Replaces each recorded path by the place where its content now lies. Throws
  /// `std::invalid_argument`, naming all inputs that are absent or have other content.
  /// @param record Has its cases' arguments changed, and may get notes.
  void locate_inputs(Record& record);

 private:
  struct Role;
  /// What a path holds if it is read in one role.
  struct Content {
    InputDigests digests = {};
    std::string error = {};  ///< Why it cannot be read, if it cannot.
  };

  const Content& content_of(const Role& role, const std::string& path);
  InputDigests read_digests(const Role& role, const std::string& path);
  /// Returns why `path` is not the case's input, or an empty string if it is.
  std::string mismatch(const Role& role, const RecordedCase& wanted, const std::string& path);
  /// Returns what is wrong, or an empty string if the case now has the path of its input.
  std::string locate(const Role& role, RecordedCase& wanted, Record& record);
  /// Returns a fault for each of the user's paths that is no case's input.
  std::vector<std::string> unused_paths(Record& record) const;

  ReproduceOptions options_;
  std::map<std::pair<std::string, std::string>, Content> contents_;  ///< By option and path.
  std::map<std::string, std::shared_ptr<const void>> last_read_;     ///< By option.
  std::set<std::string> used_;  ///< The user's paths that hold some case's input.
  /// For each of the user's paths, why it is not the first input for which it was tried.
  std::map<std::string, std::string> rejections_;
};

}  // namespace fusedstep::suite
