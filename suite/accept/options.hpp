#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fusedstep::suite {

struct AcceptOptions {
  std::string hosts;  ///< A host list. Empty for the SLURM job's, or else this host.
  std::string launcher = "auto";
  std::string floors;
  std::optional<double> tolerance;
  double duration = 0;
  std::optional<int> rounds;
  std::string model = "resnet50";
  std::int64_t bytes = 8 << 20;
};

}  // namespace fusedstep::suite
