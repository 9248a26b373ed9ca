#pragma once

#include <stdexcept>
#include <string>

#include <fusedstep/comm/fail_all.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>

namespace fusedstep::checkpoint {

/// Reports a file that is not as it was written. `Folder::resume` then tries the one before.
class Damaged : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

using detail::run_or_fail_all;

/// Has all ranks throw `Damaged` for a `Damaged`, a `Refusal` for any other
/// `std::invalid_argument`, and a `Failure` for all else.
extern const detail::FailurePolicy failure_policy;

/// Runs `work`, and puts a file's path in front of what it finds wrong with that file.
template <class Work>
decltype(auto) with_path(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Damaged& error) {
    throw Damaged(path + " is damaged: " + error.what());
  } catch (const std::invalid_argument& error) {
    throw Refusal(path + ": " + error.what());
  }
}

}  // namespace fusedstep::checkpoint
