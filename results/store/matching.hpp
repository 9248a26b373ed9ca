#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

// Models and data are known by their content, whatever the path or the time of their files.
namespace fusedstep::results {

/// Follows each case from launch to launch, also where its model, gradients or data have moved and
/// its id has changed with their path.
class CaseMatcher {
 public:
  /// Returns a key for each reading. A case whose files have moved gets the id that it had first.
  /// Launches must be given from the oldest, or the base before the new side.
  std::vector<CaseKey> keys_of(const Launch& launch);

 private:
  std::map<std::string, std::string> first_ids_;
  /// The first ids of the cases that have had each content.
  std::map<std::string, std::vector<std::string>> ids_by_content_;
};

/// Numbers the inputs of one case's readings: the seed, the model and the data. Two digests can be
/// compared if their inputs have the same number.
///
/// Reports of the first release give the time of a model's file, and later ones its digest. Where
/// one kind follows the other, the model is taken to be the same, so that a change of bits shows.
class InputNumbers {
 public:
  std::size_t number_of(const Reading& reading);

 private:
  struct Newest {
    std::size_t number = 0;
    bool has_digest = false, has_time = false;
  };

  std::map<std::string, std::size_t> numbers_;
  /// The newest model, by all other inputs.
  std::map<std::string, Newest> newest_;
};

}  // namespace fusedstep::results
