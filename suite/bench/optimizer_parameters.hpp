#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/kernels/optim/step_options.hpp>
#include <fusedstep/suite/job/parameter.hpp>

// An optimizer's settings by name, as flags, plans and replay cases all give them.
namespace fusedstep::suite {

std::vector<Parameter> setting_parameters();
std::vector<Parameter> storage_parameters();
std::vector<Parameter> step_parameters();

// These take values as `read_parameter` gives them.
RuleOptions rule_options_of(const boost::json::object& params);
StepOptions step_options_of(const boost::json::object& params, std::uint64_t seed);
std::optional<DataType> type_in(const boost::json::object& params, std::string_view key);
/// `dtype`, or else the type that `state` calls for.
DataType weights_type_of(const boost::json::object& params);

}  // namespace fusedstep::suite
