#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// The name of the option to which advice and studies of gradients add values.
inline constexpr const char* codec_option_name = "codec";

/// The options that change the result of an exchange, beside its codec and its workers. The files
/// of `replay` have them too.
struct EncodingOptions {
  std::optional<std::int64_t> block = {};
  std::optional<SignMode> sign_mode = {};
  std::optional<Rounding> rounding = {};
  std::optional<bool> residuals = {};  ///< Whether the codec has error feedback.
  std::optional<std::int64_t> exact_below = {};
  std::vector<std::int64_t> groups = {};

  /// Copies the members that are set to `target`. Throws `std::invalid_argument`.
  void apply_to(AllReduceOptions& target) const;
};

/// The options of an exchange of gradients.
struct ExchangeOptions {
  std::string codec = "sign";
  std::optional<std::int64_t> workers = {};
  /// Whether `--workers ranks` was given. It counts only while `workers` is unset.
  bool worker_per_rank = false;
  std::optional<std::string> transport = {};
  EncodingOptions encoding = {};
  bool guard = false;
  std::optional<bool> by_column = {};
  std::vector<std::int64_t> bucket_splits = {};
};

OptionTable encoding_table(EncodingOptions& options);
/// Returns the rows of `codec`, `workers`, `transport` and the encoding.
OptionTable exchange_table(ExchangeOptions& options);
Option by_column_option(ExchangeOptions& options);
/// Binds `workers` so that it also takes the word "ranks".
Field as_workers_or_ranks(ExchangeOptions& options);

/// Sets `options.workers` if it is unset, and returns where the number comes from. The default is
/// the sum of the groups, or else `kinds_default`, or else one worker for each rank.
/// Throws `std::invalid_argument` if the number is out of range.
WorkerSource resolve_workers(ExchangeOptions& options, int ranks,
                             std::optional<std::int64_t> kinds_default = {});

/// Checks options whose workers are resolved, and unsets the settings that the codec does not have
/// or that repeat its defaults. So `--codec exact,int8 --block 64` is valid, and only the case of
/// int8 has a block in its id. Throws `std::invalid_argument`.
ExchangeConfig validate_exchange(ExchangeOptions& options, Op op, const Model& model,
                                 const JobFacts& job);

}  // namespace fusedstep::suite
