#pragma once

#include <map>
#include <string_view>

namespace fusedstep::reference {

/// Returns the registry of one kind of twin, such as the optimizers' or the codecs'. A twin is the
/// reference implementation of a kernel, and is registered under that kernel's name.
template <class Twin>
std::map<std::string_view, Twin>& twins() {
  static std::map<std::string_view, Twin> all;
  return all;
}

/// Registers a twin when the program starts. A twin's file ends with one of these, so no list names
/// it.
template <class Twin>
struct Registration {
  // NOLINTNEXTLINE(bugprone-exception-escape)
  Registration(std::string_view name, const Twin& twin) noexcept {
    twins<Twin>().emplace(name, twin);
  }
};

}  // namespace fusedstep::reference
