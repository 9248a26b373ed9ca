#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/advice.hpp>

namespace fusedstep::suite {

struct AdviceFlag {
  const char *name, *type, *help;
  /// Called for each use of the flag.
  std::function<void(const std::string&)> take;
};

/// Any of them begins a request in `advice`, which must outlive them.
std::vector<AdviceFlag> advice_flags(std::optional<results::AdviceRequest>& advice);

/// Refuses a bound on the error if no error will be measured, since it would rule out every codec.
void require_errors_for_advice(const std::optional<results::AdviceRequest>& advice,
                               const boost::json::object& axes, int checks);

/// Gradients are studied with every codec, and advice needs the two that it compares with.
void fill_codecs(boost::json::object& axes, bool for_advice);

}  // namespace fusedstep::suite
