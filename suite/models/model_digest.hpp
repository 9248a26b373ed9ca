#pragma once

#include <functional>
#include <string>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Covers each tensor's name, shape and fp32 values, and so does not depend on how a model is split
/// into files. It reads every value.
std::string digest_of_weights(const Model& model);

/// A function that calls `compute` the first time, and then returns the same text.
std::function<std::string()> remembered(std::function<std::string()> compute);

}  // namespace fusedstep::suite
