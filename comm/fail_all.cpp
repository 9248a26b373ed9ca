#include <utility>

#include <fusedstep/comm/fail_all.hpp>
#include <fusedstep/kernels/core/serializer.hpp>

namespace fusedstep::detail {

void run_or_fail_all(Transport& transport, const FailurePolicy& policy,
                     const std::function<void()>& work) {
  std::exception_ptr own;
  std::string report;  // It stays empty on a rank that succeeds.
  try {
    work();
  } catch (const std::exception& error) {
    own = std::current_exception();
    const RankFailure failure = policy.describe(error);
    report = serialize(std::pair(failure.kind, failure.message));
  }
  if (const auto first = first_text(transport, report)) {
    const auto [kind, message] = deserialize<std::pair<int, std::string>>(first->text);
    policy.raise({.kind = kind, .message = message, .rank = first->rank}, own);
  }
}

}  // namespace fusedstep::detail
