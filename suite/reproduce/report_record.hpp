#pragma once

#include <functional>
#include <string>

#include <fusedstep/suite/reproduce/record.hpp>

namespace fusedstep::suite {

/// Says whether the case with an id is selected.
using IdFilter = std::function<bool(const std::string&)>;

/// Adds a report's cases and context to a record.
/// @param top The report's JSON.
/// @param options Its seed is taken if the report has none.
/// @param is_wanted Selects the cases. The others may be of any kind, even an unknown one.
/// @param record Gets the cases, the context and any notes.
void add_report(const results::Node& top, const ReproduceOptions& options,
                const IdFilter& is_wanted, Record& record);

}  // namespace fusedstep::suite
