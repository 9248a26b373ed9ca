#pragma once

#include <cstdint>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {

/// The arguments of the kernel that adds one bf16 or f16 array to another. It has one item.
struct AddHalvesArgs {
  const void* term;
  void* sum;
  int count;
  DataType type;
};

/// Adds in f32 and rounds to nearest even, on one thread. This is the `MPI_Op` that the native
/// baseline needs for the 16-bit types, which MPI cannot add.
inline void add_halves(const Executor& executor, const AddHalvesArgs& args) {
  launch({.executor = executor, .label = "fusedstep::add_halves", .items = 1}, args);
}

}  // namespace fusedstep::detail
