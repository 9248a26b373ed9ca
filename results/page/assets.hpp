#pragma once

#include <string_view>

// The page's style sheet and scripts. They are compiled in, so that the program needs no files
// beside it.
namespace fusedstep::results::assets {

extern const std::string_view style;
extern const std::string_view script;
/// Chart.js, or nothing if the build did not find it.
extern const std::string_view chart_library;

}  // namespace fusedstep::results::assets
