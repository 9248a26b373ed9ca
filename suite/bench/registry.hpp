#pragma once

#include <string_view>
#include <vector>

#include <fusedstep/suite/bench/case.hpp>
#include <fusedstep/suite/bench/parameter.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// A kind of benchmark case. Its command, its entries in plans and its help all come from here.
struct CaseKind {
  std::string_view name;
  std::string_view operation;  ///< The second part of an id.
  std::string_view help;
  std::string_view example;
  std::vector<Parameter> parameters;
  /// Checks complete `params`, and fills in the rest of the case but its id.
  void (*define)(const Job& job, Case& definition);
};

const std::vector<CaseKind>& case_kinds();

/// `given` holds values from `read_parameter`. Throws `std::invalid_argument` for a bad one.
Case define_case(const Job& job, const CaseKind& kind, const boost::json::object& given);

}  // namespace fusedstep::suite
