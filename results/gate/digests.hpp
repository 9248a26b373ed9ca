#pragma once

#include <string>
#include <vector>

#include <fusedstep/results/gate/pairing.hpp>

namespace fusedstep::results {

/// The result of comparing one case's digests.
struct DigestCheck {
  std::string change = {};  ///< Describes the change, if there is one.
  bool compared = false;    ///< Whether a new digest was compared with one of the base.
  bool base_has_digest = false, next_has_digest = false;
  std::vector<std::string> notes = {};
};

/// Compares each new digest with the base's newest for the same inputs, and with the other new
/// digests. Where the base lacks the case itself, any case with the same computation serves.
/// @param pairs The cases of the two sides.
/// @param base The launches that the pairs' `base` points into.
/// @return One result for each pair.
std::vector<DigestCheck> check_digests(const std::vector<CasePair>& pairs,
                                       const std::vector<Launch>& base);

}  // namespace fusedstep::results
