#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/reference/values.hpp>

namespace fusedstep::reference {

struct Worker {
  Gradients gradients;
  std::int64_t samples = 1;
};

/// The exchange, with all workers in one place.
class AllReduce {
 public:
  AllReduce(std::string_view codec, bool mean, bool guard);

  /// The result for each tensor that some worker has a gradient for, or nothing if it is skipped.
  std::optional<Gradients> run(std::vector<Worker> workers);
  void rescale_residuals(double factor);

 private:
  static constexpr std::size_t owner = -1;

  /// What arrives when `sender` sends `values` for a tensor; updates the sender's residual.
  Values send(std::size_t sender, std::size_t tensor, Values values);
  Values sum(const std::vector<Worker>& workers, std::size_t tensor, std::size_t size,
             std::size_t begin, std::size_t end);

  Values (*through_codec_)(const Values&);  ///< Null for `exact`.
  bool mean_, guard_;
  std::map<std::pair<std::size_t, std::size_t>, Values> residuals_;
};

}  // namespace fusedstep::reference
