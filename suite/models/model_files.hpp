#pragma once

#include <string>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Reads a JSON list of shapes, or a whole model in safetensors. The latter may be given as its
/// file, or as Hugging Face saves it: by its folder, its config.json, its index or any of its
/// shards.
Model read_model_files(const std::string& path);

}  // namespace fusedstep::suite
