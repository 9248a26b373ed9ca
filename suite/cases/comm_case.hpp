#pragma once

#include <cstdint>

#include <fusedstep/suite/cases/exchange_options.hpp>

namespace fusedstep::suite {

/// The name of the option that the flags -b, -e and -f give values to.
inline constexpr const char* bytes_option_name = "bytes";

/// The options of `comm`, which checks and times a collective on one message.
struct CommOptions {
  std::int64_t bytes = 64 << 20;
  Op op = Op::allreduce;
  DataType dtype = DataType::f32;
  ExchangeOptions exchange = {};
};

/// `op_in_id` is for `tune comm`, whose ids have the second word "comm".
OptionTable option_table(CommOptions& options, InId op_in_id = InId::as_operation);
Validated<CommOptions> validate(CommOptions options, const JobFacts& job);

}  // namespace fusedstep::suite
