#pragma once

#include <string>

#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// Reads the F64, F32, F16 and BF16 tensors of a safetensors file, sorted by name. The whole header
/// is checked against the file now; weights are read as they are asked for, and converted to fp32.
/// Unless `stays_open` is set, the file is opened anew for each read.
Model read_safetensors(const std::string& path, bool stays_open = true);

}  // namespace fusedstep::suite
