#pragma once

#include <string>
#include <string_view>

#include <fusedstep/results/json.hpp>

// Reports and pages are shared, so they hold neither secrets nor the user's home folder. Applying
// any of these twice changes nothing more.
namespace fusedstep::results {

/// The text with ~ for the home folder in each path that starts there.
std::string without_home(std::string text);

/// A launcher's command with *** for each word or value that is not known to be harmless. Programs,
/// the names of flags and variables, and the placement of ranks stay.
std::string without_secrets(std::string_view launcher);

/// Takes the home folder out of every text in a document, and the secrets out of each member named
/// `launcher` and each `--launcher` in a list of words.
json::value redacted(json::value document);

}  // namespace fusedstep::results
