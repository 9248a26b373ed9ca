#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/together.hpp>

namespace fusedstep::checkpoint {

void together(Transport& transport, const std::function<void()>& local_work) {
  std::string mine;  // Empty, or a letter for the kind and then the message.
  try {
    local_work();
  } catch (const Damaged& error) {
    mine = detail::concat('d', error.what());
  } catch (const std::invalid_argument& error) {
    mine = detail::concat('r', error.what());
  } catch (const std::exception& error) {
    mine = detail::concat('f', error.what());
  }
  const auto first = detail::first_text(transport, mine);
  if (!first) return;
  const std::string message = first->where() + first->text.substr(1);
  if (first->text.front() == 'd') throw Damaged(message);
  if (first->text.front() == 'r') throw Refusal(message);
  throw Failure(message);
}

}  // namespace fusedstep::checkpoint
