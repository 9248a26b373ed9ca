#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include <boost/context/fiber.hpp>

#include <fusedstep/kernels/emulator/lanes.hpp>

namespace fusedstep::detail::emulator {
namespace {

using boost::context::fiber;

/// Runs the lanes of one item in turns, which are numbered from 0. Turn 0 runs on the caller's
/// stack. If it calls `all_gather`, the other turns run on fibers. Otherwise no lane has to pause,
/// and they are plain calls.
class LaneScheduler {
 public:
  static LaneScheduler& of_this_thread() {
    thread_local const auto scheduler = std::make_unique<LaneScheduler>();
    return *scheduler;
  }

  /// Lets each fiber return. Boost would end them with an exception, which AddressSanitizer cannot
  /// follow on a fiber's stack.
  ~LaneScheduler() {
    closing_ = true;
    previous_turn_ = 0;
    for (int turn = 1; turn < turns_with_stacks_; ++turn) std::move(paused_[turn]).resume();
  }

  bool run(LaneBody lane_body, const void* body, std::int64_t item, int threads) {
    while (turns_with_stacks_ < threads) add_fiber();
    lane_body_ = lane_body;
    body_ = body;
    item_ = item;
    turns_ = threads;
    std::fill_n(gathers_.begin(), turns_, 0);
    std::fill_n(finished_.begin(), turns_, false);
    uses_fibers_ = false;
    uses_shared_ = false;
    turn_ = 0;
    run_turn();
    while (uses_fibers_ && next_turn() != 0) switch_to_next();
    for (turn_ = 1; !uses_fibers_ && turn_ < turns_; ++turn_) run_turn();
    return std::count(gathers_.begin(), gathers_.begin() + turns_, gathers_[0]) == turns_;
  }

  void* shared_memory(std::size_t bytes) {
    if (!std::exchange(uses_shared_, true)) std::memset(shared_.data(), 0xff, bytes);
    return shared_.data();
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

  /// Starting a fiber is slow, so each one serves its turn of all the items of this thread.
  void add_fiber() {
    const auto serve_turn = [this](fiber&& previous) {
      paused_[previous_turn_] = std::move(previous);
      for (; !closing_; switch_to_next()) run_turn();
      return std::move(paused_[0]);
    };
    paused_[turns_with_stacks_++] = {std::allocator_arg,
                                     boost::context::fixedsize_stack(stack_bytes), serve_turn};
  }

  int running_lane() const { return item_ % 2 == 0 ? turn_ : turns_ - 1 - turn_; }

  void run_turn() {
    lane_body_(body_, running_lane(), item_);
    finished_[turn_] = true;
  }

  /// Skips the lanes that have finished. Turn 0 is never skipped, since it has to end the item.
  int next_turn() const {
    int turn = turn_ + 1;
    while (turn < turns_ && finished_[turn]) ++turn;
    return turn < turns_ ? turn : 0;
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
  int turns_ = 0;
  int turns_with_stacks_ = 1;
  int turn_ = 0;
  int previous_turn_ = 0;
  bool uses_fibers_ = false;
  bool uses_shared_ = false;
  bool closing_ = false;
  std::array<std::array<std::uint64_t, max_block_threads>, 2> words_{};
  // These are indexed by turn.
  std::array<std::int64_t, max_block_threads> gathers_{};
  std::array<bool, max_block_threads> finished_{};
  std::array<fiber, max_block_threads> paused_;
  alignas(16) std::array<std::byte, max_shared_bytes> shared_{};
};

}  // namespace

bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item, int threads) {
  return LaneScheduler::of_this_thread().run(lane_body, body, item, threads);
}

GatheredWords all_gather(std::uint64_t word) {
  return LaneScheduler::of_this_thread().all_gather(word);
}

void* shared_memory(std::size_t bytes) {
  return LaneScheduler::of_this_thread().shared_memory(bytes);
}

}  // namespace fusedstep::detail::emulator
