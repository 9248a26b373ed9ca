#pragma once

#include <list>
#include <string>

namespace fusedstep::results {

/// Removes a temporary file, or a folder with all that it holds, when it goes out of scope. It also
/// removes it if a signal such as SIGTERM or SIGINT ends the process. It does not create the path.
class ScratchPath {
 public:
  explicit ScratchPath(const std::string& path);
  ~ScratchPath();
  ScratchPath(const ScratchPath&) = delete;
  ScratchPath& operator=(const ScratchPath&) = delete;

  const std::string& path() const { return *entry_; }

 private:
  std::list<std::string>::iterator entry_;
};

/// Removes every `ScratchPath` now, for a process that is about to end without its destructors.
void remove_scratch_paths();

}  // namespace fusedstep::results
