#pragma once

#include <functional>
#include <string>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Returns a digest of each tensor's name, shape and fp32 values, which does not depend on how a
/// model is split into files. It reads every value.
std::string digest_of_weights(const Model& model);

/// Returns a function that calls `compute` the first time, and then returns the same text.
std::function<std::string()> memoized(std::function<std::string()> compute);

}  // namespace fusedstep::suite
