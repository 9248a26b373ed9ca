#pragma once

#include <optional>
#include <span>

// Projects an exchange to another link and another number of ranks. Rates are in bytes a second.
namespace fusedstep::results {

/// What one rank has to do in an exchange.
struct Load {
  double codec_time, wire_bytes;
};

/// The stages of an exchange, as measured on its slowest rank.
struct MeasuredStages {
  double encode, reduce, decode;
  double encoded_bytes;  ///< Of the whole message.
  int ranks, senders, local_senders;

  /// For `other_ranks` of the same kind, with one worker each.
  Load projected(int other_ranks) const;
};

struct Observation {
  Load load;
  double link, seconds;
};

/// The processor and the link work at once, so the slower sets the time, and both matter where they
/// are about level.
struct LinkModel {
  double efficiency = 0.95;     ///< The share of the link's rate that carries our bytes.
  double seconds_per_byte = 0;  ///< What the processor spends on sending and receiving one.
  double codec_factor = 1;      ///< What ranks lose by not keeping in step.

  double seconds(const Load& load, double link) const;

  /// The link above which `load` is no faster than `other`: 0 if it never is, and infinite if it is
  /// on every link.
  double break_even(const Load& load, const Load& other) const;
};

/// The model with the least squared relative misfit. What the observations do not bear on keeps its
/// default.
LinkModel fit_link_model(std::span<const Observation> observations);

}  // namespace fusedstep::results
