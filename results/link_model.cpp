#include <algorithm>
#include <cmath>
#include <limits>

#include <fusedstep/results/link_model.hpp>

namespace fusedstep::results {
namespace {

/// Of the norm that joins the two times: where they are level, the whole takes 12% longer.
constexpr double sharpness = 6;

double misfit(const LinkModel& model, std::span<const Observation> observations) {
  // A slight pull towards the defaults settles what the observations leave open.
  double sum = 1e-3 * std::pow(model.efficiency - LinkModel().efficiency, 2) +
               1e-3 * (model.codec_factor - 1) + 1e3 * model.seconds_per_byte;
  for (const Observation& seen : observations)
    sum += std::pow(std::log(model.seconds(seen.load, seen.link) / seen.seconds), 2);
  return sum;
}

}  // namespace

Load MeasuredStages::projected(int other_ranks) const {
  const double one_encode = encode / std::max(local_senders, 1);
  const double wire = 2 * (1 - 1.0 / other_ranks) * encoded_bytes;
  // Without an owners' stage, each rank has added all messages as it decoded. A projected rank
  // reads two, and reading one is taken to cost half of writing the result.
  if (reduce == 0) return {one_encode + decode * 4 / (2 + senders), wire};
  // An owner decodes every sender's message for its share, and encodes once.
  const auto owners_work = [&](double all_senders, double owners) {
    return (all_senders * decode + one_encode) / owners;
  };
  const double now = owners_work(senders, ranks);
  return {one_encode + decode + reduce * owners_work(other_ranks, other_ranks) / now, wire};
}

double LinkModel::seconds(const Load& load, double link) const {
  const double processor = codec_factor * load.codec_time + seconds_per_byte * load.wire_bytes;
  const double wire = load.wire_bytes / (efficiency * link);
  return std::pow(std::pow(processor, sharpness) + std::pow(wire, sharpness), 1 / sharpness);
}

double LinkModel::break_even(const Load& load, const Load& other) const {
  const auto pays = [&](double link) { return seconds(load, link) < seconds(other, link); };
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

LinkModel fit_link_model(std::span<const Observation> observations) {
  LinkModel best;
  double least = misfit(best, observations);
  const auto consider = [&](const LinkModel& model) {
    const double found = misfit(model, observations);
    if (found < least) best = model;
    least = std::min(least, found);
  };
  for (int percent = 5; percent <= 100; ++percent) {
    // From 10 ps to 50 ns a byte.
    for (int step = 0; step < 175; ++step) {
      const double per_byte = step == 0 ? 0 : 1e-11 * std::pow(1.05, step);
      for (int twentieths = 20; twentieths <= 30; ++twentieths)
        consider({percent / 100.0, per_byte, twentieths / 20.0});
    }
  }
  return best;
}

}  // namespace fusedstep::results
