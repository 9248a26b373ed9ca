#pragma once

#include <map>
#include <string_view>

namespace fusedstep::reference {

/// The twins of one kind, by the names that the kernels have for theirs.
template <class Twin>
std::map<std::string_view, Twin>& twins() {
  static std::map<std::string_view, Twin> all;
  return all;
}

/// One of these at the end of a file is all that it takes to add its twin.
template <class Twin>
struct Enrolled {
  // NOLINTNEXTLINE(bugprone-exception-escape)
  Enrolled(std::string_view name, const Twin& twin) noexcept { twins<Twin>().emplace(name, twin); }
};

}  // namespace fusedstep::reference
