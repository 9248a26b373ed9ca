#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fusedstep::suite {

enum class ExitCode : std::uint8_t {
  ok = 0,
  wrong = 1,
  bad_input = 2,
  regression = 3,
  failure = 4,
  stopped = 75
};

/// A failure that all ranks know of and throw together, so that they can leave in step.
class SharedFailure : public std::runtime_error {
 public:
  SharedFailure(ExitCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  ExitCode code() const { return code_; }
  /// By `classify`'s words, or by Kokkos's.
  bool is_for_want_of_memory() const {
    const std::string_view text = what();
    return text.ends_with("out of memory") ||
           text.find("failed to allocate") != std::string_view::npos;
  }

 private:
  ExitCode code_;
};

inline SharedFailure classify(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {ExitCode::failure, "out of memory"};
  const bool users_fault = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
  return {users_fault ? ExitCode::bad_input : ExitCode::failure, error.what()};
}

}  // namespace fusedstep::suite
