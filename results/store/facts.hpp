#pragma once

#include <map>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// What a report's context says that could change a time, under names such as "build.compiler".
using Facts = std::map<std::string, std::string>;

Facts facts_of(const json::object& context);

/// Empty if it is not known.
std::string fact(const Facts& facts, const std::string& name);

/// Such as "AMD EPYC 7763, 128 CPUs, x86_64, NVIDIA A100".
std::string hardware_of(const Facts& facts);

struct Difference {
  std::string name, before, after;
};

/// Each side may be several launches, which need not agree.
std::vector<Difference> differences(const std::vector<const Facts*>& before,
                                    const std::vector<const Facts*>& after);

/// Such as "build.mpi: Open MPI v4.1.4 -> Open MPI v5.0.7".
std::string to_string(const Difference& difference);
json::array to_json(const std::vector<Difference>& differences);

}  // namespace fusedstep::results
