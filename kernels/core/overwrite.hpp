#pragma once

#include <cstdint>

namespace fusedstep::detail {

/// The arguments of a kernel that only stores, by which trials compare the two kinds of store. It
/// has one item.
struct OverwriteArgs {
  std::uint32_t* words;
  int count;
  bool non_temporal;
};

}  // namespace fusedstep::detail
