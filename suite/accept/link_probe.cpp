#include <algorithm>
#include <random>
#include <span>

#include <fmt/core.h>

#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probes.hpp>
#include <fusedstep/suite/checkpoint/checksum.hpp>

namespace fusedstep::suite {
namespace {

Wire::Words make_words(std::size_t count) {
  return std::make_shared<std::vector<std::uint64_t>>(count);
}

class LinkProbe {
 public:
  LinkProbe(Wire& wire, int peer, int step, const ProbeOrder& order,
            const std::function<bool()>& give_up)
      : wire_(wire), peer_(peer), step_(step), order_(order), give_up_(give_up) {}

  results::Probed run() {
    constexpr int greetings = 100;
    std::vector<double> latencies;
    for (int i = 0; i < greetings && !is_lost_; ++i) {
      const Deadline watch(0);
      agree_to_go_on(true);
      latencies.push_back(watch.elapsed());
    }
    // Without a soak it takes several samples, unless the link is too slow for that.
    constexpr int fewest = 2;
    constexpr int most = 16;
    const Deadline soak(order_.seconds);
    const Deadline sampling(0.5);
    std::vector<double> times;
    for (int turn = 0;; ++turn) {
      prepare(turn);
      const bool wants_samples = turn < fewest || (turn < most && !sampling.has_passed());
      const bool soaks = !soak.has_passed() && probed_.health == results::Health::fine;
      if (!agree_to_go_on(wants_samples || soaks)) break;
      const Deadline watch(0);
      swap(out_, in_);
      if (!agree_to_go_on(true)) break;  // Only now has all that was sent arrived too.
      times.push_back(watch.elapsed());
      check(turn);
    }
    if (is_lost_ || times.empty())
      return worse_of(probed_, {results::Health::silent, "an exchange did not end"});
    const double seconds = std::ranges::min(times);
    probed_.figures = {{"time", seconds},
                       {"bandwidth", static_cast<double>(8 * out_->size()) / seconds},
                       {"latency", results::median(latencies)}};
    return probed_;
  }

 private:
  /// Each turn and direction has words of its own, so that stale or misplaced ones show.
  std::mt19937_64 pattern(int turn, bool of_lower_rank) const {
    return std::mt19937_64(order_.job.seed + 2 * static_cast<std::uint64_t>(turn) +
                           (of_lower_rank ? 1 : 0));
  }

  void prepare(int turn) {
    if (is_lost_) return;
    std::ranges::generate(*out_, pattern(turn, wire_.rank() < peer_));
    if (order_.job.faulty_rank) out_->back() ^= 1;
  }

  void check(int turn) {
    std::mt19937_64 expected = pattern(turn, peer_ < wire_.rank());
    std::int64_t wrong = 0;
    for (const std::uint64_t word : *in_) wrong += word != expected() ? 1 : 0;
    ++probed_.checks;
    if (turn == 0 && wire_.rank() < peer_)
      probed_.digest =
          fmt::format("{:016x}", checkpoint::checksum_of(std::as_bytes(std::span(*in_)), 0));
    if (wrong == 0) return;
    probed_ = worse_of(
        probed_, {results::Health::wrong,
                  fmt::format("{} of a message's {} words arrived changed", wrong, in_->size())});
  }

  bool agree_to_go_on(bool wish) {
    if (is_lost_) return false;
    wish_->front() = wish ? 1 : 0;
    swap(wish_, theirs_);
    return !is_lost_ && wish && theirs_->front() != 0;
  }

  void swap(const Wire::Words& out, const Wire::Words& in) {
    is_lost_ = is_lost_ || !wire_.swap(peer_, step_, out, in, give_up_);
  }

  Wire& wire_;
  int peer_, step_;
  const ProbeOrder& order_;
  const std::function<bool()>& give_up_;
  Wire::Words out_ = make_words(order_.bytes / 8), in_ = make_words(order_.bytes / 8);
  Wire::Words wish_ = make_words(1), theirs_ = make_words(1);
  bool is_lost_ = false;
  results::Probed probed_;
};

}  // namespace

results::Probed probe_link(Wire& wire, int peer, int step, const ProbeOrder& order,
                           const std::function<bool()>& give_up) {
  return LinkProbe(wire, peer, step, order, give_up).run();
}

}  // namespace fusedstep::suite
