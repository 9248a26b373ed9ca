#pragma once

#include <optional>
#include <span>

// Predicts the time of an all-reduce on another link and another number of ranks. Times are in
// seconds, and rates in bytes a second.
namespace fusedstep::results {

/// The work of one rank in an exchange: its time in the codec, and the bytes that it sends.
struct ExchangeWork {
  double codec_time, wire_bytes;
};

/// The time of each stage of an exchange, as measured on its slowest rank.
struct MeasuredStages {
  double encode, reduce, decode;
  double encoded_bytes;  ///< The size of one sender's whole message.
  /// The numbers of ranks, of workers in all, and of workers on the slowest rank.
  int ranks, senders, local_senders;

  /// Returns the work of one of `other_ranks` such ranks, with one worker each.
  ExchangeWork projected(int other_ranks) const;
};

/// One measured exchange: its work, the rate of its link, and the time that it took.
struct MeasuredExchange {
  ExchangeWork work;
  double link, seconds;
};

/// The CPU and the link work at the same time, so an exchange takes a smooth maximum of their
/// times:
///
///     cpu     = codec_factor * codec_time + seconds_per_byte * wire_bytes
///     wire    = wire_bytes / (efficiency * link)
///     seconds = (cpu^6 + wire^6)^(1/6)
///
/// For example, cpu = wire = 10 ms gives 11.2 ms, and cpu = 5 ms with wire = 10 ms gives 10.03 ms.
struct LinkModel {
  double efficiency = 0.95;     ///< The fraction of the link's rate that is payload.
  double seconds_per_byte = 0;  ///< The CPU time to send and receive a byte.
  double codec_factor = 1;      ///< This is above 1 if ranks wait for each other's codec.

  double seconds(const ExchangeWork& work, double link) const;

  /// Returns the link rate above which `work` is no faster than `other`. That is 0 if `work` is
  /// faster on no link, and infinity if it is faster on every link.
  double break_even(const ExchangeWork& work, const ExchangeWork& other) const;
};

/// Fits the model by a grid search, to the least sum of log(predicted / measured)^2. A parameter
/// that the measurements do not determine keeps its default.
LinkModel fit_link_model(std::span<const MeasuredExchange> exchanges);

}  // namespace fusedstep::results
