#include <algorithm>
#include <exception>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/tune/together.hpp>

namespace fusedstep::detail {

std::vector<double> try_together(Transport& transport, const std::function<double()>& trial) {
  double figure = 0;
  std::exception_ptr failure;
  std::string message;
  try {
    figure = trial();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    message = concat("the trial failed on rank ", transport.rank(), ": ", error.what());
  }
  const std::vector<std::string> messages = gather_text(transport, message);
  if (failure) std::rethrow_exception(failure);
  const auto first = std::ranges::find_if_not(messages, &std::string::empty);
  if (first != messages.end()) throw std::runtime_error(*first);
  return gather(transport, figure);
}

}  // namespace fusedstep::detail
