#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fusedstep::suite {

/// Messages between two ranks of the launched job. Unlike a `Transport` it has nothing collective
/// and never blocks, so it stays of use when a rank has been lost.
class Wire {
 public:
  struct Letter {
    int from;
    std::string text;
  };
  using Words = std::shared_ptr<std::vector<std::uint64_t>>;

  /// Throws in a build without MPI.
  Wire();
  ~Wire();
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;

  int rank() const { return rank_; }
  void post(int to, std::string text);
  /// Whether `take` has one.
  bool has_mail();
  std::optional<Letter> take();

  /// Sends and receives at once. Returns false if MPI fails or `give_up` holds first; the arrays
  /// are then kept for as long as MPI may touch them, and `step` must not be used again.
  bool swap(int peer, int step, const Words& out, const Words& in,
            const std::function<bool()>& give_up);

 private:
  struct State;
  std::unique_ptr<State> state_;
  int rank_ = 0;
};

}  // namespace fusedstep::suite
