#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace fusedstep::suite {

/// The program's exit codes.
enum class ExitCode : std::uint8_t {
  ok = 0,
  wrong = 1,       ///< A result is wrong.
  bad_input = 2,   ///< A flag or a file is at fault.
  regression = 3,  ///< Something has become slower.
  failure = 4,     ///< The system, or a library, has failed.
  stopped = 75     ///< A signal has stopped the job, which can be resumed.
};

/// A failure that all ranks know of and throw together, so that none is left waiting.
class SharedFailure : public std::runtime_error {
 public:
  SharedFailure(ExitCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  ExitCode code() const { return code_; }
  /// Returns whether the message is that of a failed allocation, from `classify` or from Kokkos.
  bool is_out_of_memory() const {
    const std::string_view text = what();
    return text.ends_with("out of memory") ||
           text.find("failed to allocate") != std::string_view::npos;
  }

 private:
  ExitCode code_;
};

/// Gives an exception its exit code: `bad_input` for a `std::invalid_argument`, and else `failure`.
inline SharedFailure classify(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {ExitCode::failure, "out of memory"};
  const bool users_fault = dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
  return {users_fault ? ExitCode::bad_input : ExitCode::failure, error.what()};
}

}  // namespace fusedstep::suite
