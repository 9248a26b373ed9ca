#pragma once

#include <string_view>
#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/job/job.hpp>
#include <fusedstep/suite/job/parameter.hpp>

namespace fusedstep::suite {

/// A kind of benchmark case. Its command, its entries in plans and its help all come from here.
struct CaseKind {
  std::string_view name;       ///< The command, of which an id has the first word.
  std::string_view operation;  ///< The second part of an id.
  std::string_view help;
  std::string_view example;
  std::vector<Parameter> parameters;
  /// Checks complete `params`, and fills in the rest of the case but its id.
  void (*define)(const Job& job, Case& definition);
  /// Whether it times its own steps, and so takes no flags for timing.
  bool trains = false;

  bool writes_profile() const { return name.starts_with("tune ") && !trains; }
};

const std::vector<CaseKind>& case_kinds();
const CaseKind& find_kind(std::string_view name);

/// `given` holds values from `read_parameter`. Throws `std::invalid_argument` for a bad one.
/// The id has the parameters that are `shown`, even at their defaults.
Case define_case(const Job& job, const CaseKind& kind, const boost::json::object& given,
                 const std::vector<std::string>& shown = {});

}  // namespace fusedstep::suite
