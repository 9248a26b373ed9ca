#pragma once

#include <fusedstep/suite/reproduce/record.hpp>

namespace fusedstep::suite {

/// Not collective. Adds the case of a checkpoint, which trains from the start to the checkpoint's
/// step and compares all state with the file's. It only reads, and takes no lock.
/// @param options Where the training's data set or model now lies.
/// @param record Its path is a checkpoint's file, or a folder whose newest checkpoint is taken.
void add_checkpoint(const ReproduceOptions& options, Record& record);

}  // namespace fusedstep::suite
