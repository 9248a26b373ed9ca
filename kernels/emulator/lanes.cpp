#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <boost/context/fiber.hpp>

#include <fusedstep/kernels/emulator/lanes.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail::emulator {
namespace {

using boost::context::fiber;

/// Runs the lanes of one item in turns, which are numbered from 0 to 31. Turn 0 runs on the
/// caller's stack. If it calls `all_gather`, the other turns run on fibers. Otherwise no lane has
/// to pause, and they are plain calls.
class Warp {
 public:
  static Warp& of_this_thread() {
    thread_local const auto warp = std::make_unique<Warp>();
    return *warp;
  }

  /// Starting a fiber is slow, so each one serves its turn of all the items of this thread.
  Warp() {
    const auto serve_turn = [this](fiber&& previous) {
      paused_[previous_turn_] = std::move(previous);
      for (; !closing_; switch_to_next()) run_turn();
      return std::move(paused_[0]);
    };
    for (int turn = 1; turn < lanes; ++turn)
      paused_[turn] = {std::allocator_arg, boost::context::fixedsize_stack(stack_bytes),
                       serve_turn};
  }

  /// Lets each fiber return. Boost would end them with an exception, which AddressSanitizer cannot
  /// follow on a fiber's stack.
  ~Warp() {
    closing_ = true;
    previous_turn_ = 0;
    for (int turn = 1; turn < lanes; ++turn) std::move(paused_[turn]).resume();
  }

  bool run(LaneBody lane_body, const void* body, std::int64_t item) {
    lane_body_ = lane_body;
    body_ = body;
    item_ = item;
    gathers_ = {};
    finished_ = {};
    uses_fibers_ = false;
    turn_ = 0;
    run_turn();
    while (uses_fibers_ && next_turn() != 0) switch_to_next();
    for (turn_ = 1; !uses_fibers_ && turn_ < lanes; ++turn_) run_turn();
    return std::ranges::count(gathers_, gathers_[0]) == lanes;
  }

  /// No lane is more than one call ahead of another, so two alternating sets of words are enough.
  GatheredWords all_gather(std::uint64_t word) {
    const int lane = running_lane();
    auto& words = words_[gathers_[turn_]++ % 2];
    words[lane] = word;
    uses_fibers_ = uses_fibers_ || turn_ == 0;
    if (uses_fibers_) switch_to_next();
    return {.lane = lane, .words = words.data()};
  }

 private:
  static constexpr std::size_t stack_bytes = 256 << 10;

  int running_lane() const { return item_ % 2 == 0 ? turn_ : lanes - 1 - turn_; }

  void run_turn() {
    lane_body_(body_, running_lane(), item_);
    finished_[turn_] = true;
  }

  /// Skips the lanes that have finished. Turn 0 is never skipped, since it has to end the item.
  int next_turn() const {
    int turn = turn_ + 1;
    while (turn < lanes && finished_[turn]) ++turn;
    return turn % lanes;
  }

  /// Pauses the running lane until its turn comes again.
  void switch_to_next() {
    previous_turn_ = std::exchange(turn_, next_turn());
    if (turn_ == previous_turn_) return;
    // `resume` returns when some other lane switches back here, and yields that lane's fiber.
    fiber previous = std::move(paused_[turn_]).resume();
    paused_[previous_turn_].swap(previous);
  }

  LaneBody lane_body_ = nullptr;
  const void* body_ = nullptr;
  std::int64_t item_ = 0;
  int turn_ = 0;
  int previous_turn_ = 0;
  bool uses_fibers_ = false;
  bool closing_ = false;
  std::array<std::array<std::uint64_t, lanes>, 2> words_{};
  // These are indexed by turn.
  std::array<std::int64_t, lanes> gathers_{};
  std::array<bool, lanes> finished_{};
  std::array<fiber, lanes> paused_;
};

}  // namespace

bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item) {
  return Warp::of_this_thread().run(lane_body, body, item);
}

GatheredWords all_gather(std::uint64_t word) { return Warp::of_this_thread().all_gather(word); }

}  // namespace fusedstep::detail::emulator
