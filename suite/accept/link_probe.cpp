#include <algorithm>
#include <random>
#include <span>

#include <fmt/core.h>

#include <fusedstep/kernels/core/array_checksum.hpp>
#include <fusedstep/suite/accept/deadline.hpp>
#include <fusedstep/suite/accept/probes.hpp>

namespace fusedstep::suite {
namespace {

PointToPoint::SharedBuffer make_buffer(std::size_t count) {
  return std::make_shared<std::vector<std::uint64_t>>(count);
}

/// One end of a link's probe. It measures the latency with one-word messages, and then the
/// bandwidth with large ones, of which it checks every word.
class LinkProbe {
 public:
  LinkProbe(PointToPoint& channel, int peer, int step, const ProbeRequest& request,
            const std::function<bool()>& should_stop)
      : channel_(channel), peer_(peer), step_(step), request_(request), should_stop_(should_stop) {}

  results::ProbeResult run() {
    constexpr int round_trips = 100;
    std::vector<double> latencies;
    for (int i = 0; i < round_trips && !is_lost_; ++i) {
      const Deadline stopwatch(0);
      both_continue(true);
      latencies.push_back(stopwatch.elapsed());
    }
    // It takes 2 to 16 samples, as many as fit in half a second, and goes on for the length of a
    // soak test.
    constexpr int min_samples = 2;
    constexpr int max_samples = 16;
    const Deadline soak(request_.seconds);
    const Deadline sampling(0.5);
    std::vector<double> times;
    for (int iteration = 0;; ++iteration) {
      prepare(iteration);
      const bool wants_samples =
          iteration < min_samples || (iteration < max_samples && !sampling.has_passed());
      const bool soaks = !soak.has_passed() && result_.health == results::Health::fine;
      if (!both_continue(wants_samples || soaks)) break;
      const Deadline stopwatch(0);
      send_receive(out_, in_);
      // The time includes an acknowledgement, since a send may complete before its data has
      // arrived.
      if (!both_continue(true)) break;
      times.push_back(stopwatch.elapsed());
      check(iteration);
    }
    if (is_lost_ || times.empty())
      return worse_of(result_, {results::Health::silent, "an exchange did not end"});
    const double seconds = std::ranges::min(times);
    result_.metrics = {{"time", seconds},
                       {"bandwidth", static_cast<double>(8 * out_->size()) / seconds},
                       {"latency", results::median(latencies)}};
    return result_;
  }

 private:
  /// Returns the generator of a message's words. Each iteration and direction has its own, so that
  /// stale or misplaced data is noticed.
  std::mt19937_64 pattern(int iteration, bool of_lower_rank) const {
    return std::mt19937_64(request_.job.seed + 2 * static_cast<std::uint64_t>(iteration) +
                           (of_lower_rank ? 1 : 0));
  }

  void prepare(int iteration) {
    if (is_lost_) return;
    std::ranges::generate(*out_, pattern(iteration, channel_.rank() < peer_));
    if (request_.job.faulty_rank) out_->back() ^= 1;
  }

  void check(int iteration) {
    std::mt19937_64 expected = pattern(iteration, peer_ < channel_.rank());
    std::int64_t wrong = 0;
    for (const std::uint64_t word : *in_) wrong += word != expected() ? 1 : 0;
    ++result_.checks;
    if (iteration == 0 && channel_.rank() < peer_)
      result_.digest =
          fmt::format("{:016x}", detail::array_checksum(std::as_bytes(std::span(*in_)), 0));
    if (wrong == 0) return;
    result_ = worse_of(
        result_, {results::Health::wrong,
                  fmt::format("{} of a message's {} words arrived changed", wrong, in_->size())});
  }

  /// Exchanges one word with the peer, and returns whether both want to continue.
  bool both_continue(bool wanted) {
    if (is_lost_) return false;
    own_flag_->front() = wanted ? 1 : 0;
    send_receive(own_flag_, peer_flag_);
    return !is_lost_ && wanted && peer_flag_->front() != 0;
  }

  void send_receive(const PointToPoint::SharedBuffer& out, const PointToPoint::SharedBuffer& in) {
    is_lost_ = is_lost_ || !channel_.send_receive(peer_, step_, out, in, should_stop_);
  }

  PointToPoint& channel_;
  int peer_, step_;
  const ProbeRequest& request_;
  const std::function<bool()>& should_stop_;
  PointToPoint::SharedBuffer out_ = make_buffer(request_.bytes / 8),
                             in_ = make_buffer(request_.bytes / 8);
  PointToPoint::SharedBuffer own_flag_ = make_buffer(1), peer_flag_ = make_buffer(1);
  bool is_lost_ = false;
  results::ProbeResult result_;
};

}  // namespace

results::ProbeResult probe_link(PointToPoint& channel, int peer, int step,
                                const ProbeRequest& request,
                                const std::function<bool()>& should_stop) {
  return LinkProbe(channel, peer, step, request, should_stop).run();
}

}  // namespace fusedstep::suite
