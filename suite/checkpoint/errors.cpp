#include <fusedstep/suite/checkpoint/errors.hpp>

namespace fusedstep::checkpoint {
namespace {

constexpr int damaged_kind = 0, refusal_kind = 1, failure_kind = 2;

detail::RankFailure describe_error(const std::exception& error) {
  int kind = failure_kind;
  if (dynamic_cast<const std::invalid_argument*>(&error) != nullptr) kind = refusal_kind;
  if (dynamic_cast<const Damaged*>(&error) != nullptr) kind = damaged_kind;
  return {.kind = kind, .message = error.what()};
}

void raise_error(const detail::RankFailure& first, const std::exception_ptr& /*own*/) {
  if (first.kind == damaged_kind) throw Damaged(first.located_message());
  if (first.kind == refusal_kind) throw Refusal(first.located_message());
  throw Failure(first.located_message());
}

}  // namespace

const detail::FailurePolicy failure_policy{.describe = describe_error, .raise = raise_error};

}  // namespace fusedstep::checkpoint
