#include <algorithm>
#include <cmath>
#include <limits>

#include <fusedstep/results/link_model.hpp>

namespace fusedstep::results {
namespace {

/// The order of the p-norm that combines the CPU's time and the link's.
constexpr double norm_order = 6;

double fit_error(const LinkModel& model, std::span<const MeasuredExchange> exchanges) {
  // A weak regulariser keeps parameters at their defaults where the measurements leave them open.
  double sum = 1e-3 * std::pow(model.efficiency - LinkModel().efficiency, 2) +
               1e-3 * (model.codec_factor - 1) + 1e3 * model.seconds_per_byte;
  for (const MeasuredExchange& exchange : exchanges)
    sum += std::pow(std::log(model.seconds(exchange.work, exchange.link) / exchange.seconds), 2);
  return sum;
}

}  // namespace

ExchangeWork MeasuredStages::projected(int other_ranks) const {
  const double one_encode = encode / std::max(local_senders, 1);
  const double wire = 2 * (1 - 1.0 / other_ranks) * encoded_bytes;
  // If the exchange had no reduce stage, each rank summed all senders' messages while it decoded.
  // That time is modelled as 1 for writing the result plus 1/2 for each message that is read. A
  // projected rank reads two messages: (1 + 2/2) / (1 + senders/2) = 4 / (2 + senders).
  if (reduce == 0) return {one_encode + decode * 4 / (2 + senders), wire};
  // In the reduce stage, a rank decodes every sender's message for its own shard, and encodes the
  // sum once.
  const auto owners_work = [&](double all_senders, double owners) {
    return (all_senders * decode + one_encode) / owners;
  };
  const double now = owners_work(senders, ranks);
  return {one_encode + decode + reduce * owners_work(other_ranks, other_ranks) / now, wire};
}

double LinkModel::seconds(const ExchangeWork& work, double link) const {
  const double processor = codec_factor * work.codec_time + seconds_per_byte * work.wire_bytes;
  const double wire = work.wire_bytes / (efficiency * link);
  return std::pow(std::pow(processor, norm_order) + std::pow(wire, norm_order), 1 / norm_order);
}

double LinkModel::break_even(const ExchangeWork& work, const ExchangeWork& other) const {
  const auto pays = [&](double link) { return seconds(work, link) < seconds(other, link); };
  // The crossing is found by bisection on a logarithmic scale.
  double fast = 1e15;
  double slow = 1;
  if (pays(fast)) return std::numeric_limits<double>::infinity();
  if (!pays(slow)) return 0;
  while (fast > 1.0001 * slow) {
    const double middle = std::sqrt(fast * slow);
    (pays(middle) ? slow : fast) = middle;
  }
  return slow;
}

LinkModel fit_link_model(std::span<const MeasuredExchange> exchanges) {
  LinkModel best;
  double least = fit_error(best, exchanges);
  const auto consider = [&](const LinkModel& model) {
    const double found = fit_error(model, exchanges);
    if (found < least) best = model;
    least = std::min(least, found);
  };
  for (int percent = 5; percent <= 100; ++percent) {
    // The CPU time of a byte goes from 10 ps to 50 ns, in steps of 5%.
    for (int step = 0; step < 175; ++step) {
      const double per_byte = step == 0 ? 0 : 1e-11 * std::pow(1.05, step);
      for (int twentieths = 20; twentieths <= 30; ++twentieths)
        consider({.efficiency = percent / 100.0,
                  .seconds_per_byte = per_byte,
                  .codec_factor = twentieths / 20.0});
    }
  }
  return best;
}

}  // namespace fusedstep::results
