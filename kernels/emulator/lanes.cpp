#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <fusedstep/kernels/emulator/fiber.hpp>
#include <fusedstep/kernels/emulator/lanes.hpp>
#include <fusedstep/kernels/launch/wave.hpp>

namespace fusedstep::detail::emulator {
namespace {

/// The lanes of one item, by their seat in the order of turns. The first uses the caller's stack,
/// and the others use theirs only if it asks for a meeting.
class Seats {
 public:
  static Seats& of_this_thread() {
    thread_local const auto seats = std::make_unique<Seats>();
    return *seats;
  }

  Seats() {
    for (int seat = 1; seat < lanes; ++seat) fibers_[seat].prepare(&run_on_own_stack);
  }

  bool run(LaneBody lane_body, const void* body, std::int64_t item) {
    lane_body_ = lane_body;
    body_ = body;
    item_ = item;
    meetings_ = {};
    ended_ = {};
    on_stacks_ = false;
    seat_ = 0;
    run_seat();
    while (on_stacks_ && next_seat() != 0) pass_turn();
    for (seat_ = 1; !on_stacks_ && seat_ < lanes; ++seat_) run_seat();
    return std::ranges::count(meetings_, meetings_[0]) == lanes;
  }

  /// No lane is more than one meeting ahead of another, so two sets of words are enough.
  Meeting meet(std::uint64_t word) {
    const int lane = lane_in_turn();
    auto& words = words_[meetings_[seat_]++ % 2];
    words[lane] = word;
    on_stacks_ = on_stacks_ || seat_ == 0;
    if (on_stacks_) pass_turn();
    return {lane, words.data()};
  }

 private:
  int lane_in_turn() const { return item_ % 2 == 0 ? seat_ : lanes - 1 - seat_; }

  void run_seat() {
    lane_body_(body_, lane_in_turn(), item_);
    ended_[seat_] = true;
  }

  static void run_on_own_stack() {
    for (Seats& seats = of_this_thread();; seats.pass_turn()) seats.run_seat();
  }

  /// The first seat always has its turn, since it ends the item.
  int next_seat() const {
    int seat = seat_ + 1;
    while (seat < lanes && ended_[seat]) ++seat;
    return seat % lanes;
  }

  void pass_turn() {
    const int from = std::exchange(seat_, next_seat());
    if (from != seat_) fibers_[from].pass_to(fibers_[seat_]);
  }

  LaneBody lane_body_ = nullptr;
  const void* body_ = nullptr;
  std::int64_t item_ = 0;
  int seat_ = 0;
  bool on_stacks_ = false;
  std::array<std::int64_t, lanes> meetings_{};
  std::array<bool, lanes> ended_{};
  std::array<std::array<std::uint64_t, lanes>, 2> words_{};
  std::array<Fiber, lanes> fibers_;
};

}  // namespace

bool run_lanes(LaneBody lane_body, const void* body, std::int64_t item) {
  return Seats::of_this_thread().run(lane_body, body, item);
}

Meeting meet(std::uint64_t word) { return Seats::of_this_thread().meet(word); }

}  // namespace fusedstep::detail::emulator
