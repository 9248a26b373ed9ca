#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// The trainable tensors of a published architecture, in the order of its layers.
struct Preset {
  std::string_view name;
  std::vector<ModelTensor> (*tensors)();
};

std::span<const Preset> presets();

}  // namespace fusedstep::suite
