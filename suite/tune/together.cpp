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
  const auto first = first_text(transport, message);
  if (failure) std::rethrow_exception(failure);
  if (first) throw std::runtime_error(first->text);
  return gather(transport, figure);
}

}  // namespace fusedstep::detail
