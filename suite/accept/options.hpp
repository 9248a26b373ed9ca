#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fusedstep::suite {

/// The flags of `accept`, which docs/acceptance.md describes.
struct AcceptOptions {
  /// A SLURM host list. If it is empty, the job's hosts are checked, or else this host.
  std::string hosts;
  std::string launcher = "auto";
  std::string floors;  ///< The path of a file of floors, or empty.
  std::optional<double> tolerance;
  double duration = 0;
  std::optional<int> rounds;
  std::string model = "resnet50";
  std::int64_t bytes = 8 << 20;  ///< The size of a message in a link's probe.
};

}  // namespace fusedstep::suite
