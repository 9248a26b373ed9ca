#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/json.hpp>

// Users pass reports and pages on, so these must hold neither secrets nor the home folder. All of
// these functions are idempotent.
namespace fusedstep::results {

/// Replaces the home folder by ~ at the start of each path in the text.
std::string without_home(std::string text);

/// Replaces each word or value of a launcher's command line by ***, unless it is known to be
/// harmless. Programs, the names of flags and variables, and the placement of ranks stay.
std::string without_secrets(std::string_view launcher);

/// Applies `without_home` to every string in a document, and `without_secrets` to each member named
/// "launcher" and to the value of each --launcher in a list of arguments.
json::value redacted(json::value document);

}  // namespace fusedstep::results
