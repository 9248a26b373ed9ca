#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// The flags that only `reproduce` has.
struct ReproduceOptions {
  /// Where the file's data sets now lie. For the outcome of a replay, it is the replay case.
  std::vector<std::string> data = {};
  /// Where its models and its folders of gradients now lie.
  std::vector<std::string> models = {};
  /// The value of `--seed`, if that was given. It is for a file that records none.
  std::optional<std::uint64_t> seed = {};
};

}  // namespace fusedstep::suite
