#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/store/launches.hpp>

// Matches cases across launches. Models and data are identified by their content, not by the path
// or modification time of their files.
namespace fusedstep::results {

/// Returns whether two cases must have the same digest, on whatever ranks, threads, devices and
/// transports they ran.
/// @param one, other The two cases.
bool is_same_computation(const CaseSummary& one, const CaseSummary& other);

/// Gives a case the same key in every launch, even if its id has changed: because its model,
/// gradients or data have moved, or because it spells out a default.
class CaseMatcher {
 public:
  /// Returns a key for each case of the launch. A case whose id has changed gets the one that it
  /// had first. Launches must be given from the oldest on, or the base before the new side, and
  /// must outlive the matcher.
  std::vector<CaseKey> keys_of(const Launch& launch);

 private:
  std::vector<CaseKey> keys_after_moves(const Launch& launch);
  void join_equal_work(const Launch& launch, std::vector<CaseKey>& keys);

  /// For each key that has been seen, the key that its work had first.
  std::map<CaseKey, CaseKey> first_keys_;
  /// The first keys of the cases that have had each `Computation::work`.
  std::multimap<std::size_t, std::pair<CaseKey, const CaseSummary*>> keys_by_work_;
  /// For each id that has been seen, the id that its case had first.
  std::map<std::string, std::string> first_ids_;
  /// The first ids of the cases that have had each content.
  std::map<std::string, std::vector<std::string>> ids_by_content_;
};

/// Sorts the launches of one case into classes with the same seed, model and data. Only digests
/// within a class can be compared.
///
/// Reports of release 0.1.0 identify a model by its file's modification time, and later ones by its
/// digest. Where one kind of report follows the other, the model is assumed to be the same, so that
/// a changed result is not missed.
class InputClassifier {
 public:
  /// Returns the number of the case's class. Launches must be given from the oldest on.
  std::size_t class_of(const CaseSummary& summary);

 private:
  struct Newest {
    std::size_t number = 0;
    bool has_digest = false, has_time = false;
  };

  std::map<std::string, std::size_t> numbers_;
  /// The class of the newest model, for each combination of the other inputs.
  std::map<std::string, Newest> newest_;
};

}  // namespace fusedstep::results
