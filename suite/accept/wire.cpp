#include <array>
#include <deque>
#include <list>
#include <stdexcept>
#include <thread>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/suite/accept/wire.hpp>

namespace fusedstep::suite {
namespace {

constexpr int letter_tag = 0;

}  // namespace

struct Wire::State {
  struct OpenLetter {
    Letter letter;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void make_progress() {
    for (int found = 1; found != 0;) {
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status{};
      int bytes = 0;
      if (MPI_Improbe(MPI_ANY_SOURCE, letter_tag, MPI_COMM_WORLD, &found, &message, &status) !=
              MPI_SUCCESS ||
          found == 0)
        break;
      detail::check(MPI_Get_count(&status, MPI_CHAR, &bytes), "MPI_Get_count");
      OpenLetter& open = incoming.emplace_back(Letter{status.MPI_SOURCE, std::string(bytes, '\0')});
      if (MPI_Imrecv(open.letter.text.data(), bytes, MPI_CHAR, &message, &open.request) !=
          MPI_SUCCESS)
        incoming.pop_back();
    }
    // A letter that fails is lost, which its sender's silence then shows.
    const auto has_ended = [](OpenLetter& open, bool& whole) {
      int done = 0;
      whole = MPI_Test(&open.request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS;
      return done != 0 || !whole;
    };
    bool whole = false;
    outgoing.remove_if([&](OpenLetter& open) { return has_ended(open, whole); });
    incoming.remove_if([&](OpenLetter& open) {
      if (!has_ended(open, whole)) return false;
      if (whole) arrived.push_back(std::move(open.letter));
      return true;
    });
  }

  std::list<OpenLetter> incoming, outgoing;
  std::deque<Letter> arrived;
  std::vector<Words> given_up;
};

Wire::Wire() : state_(std::make_unique<State>()) {
  detail::check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN),
                "MPI_Comm_set_errhandler");
  detail::check(MPI_Comm_rank(MPI_COMM_WORLD, &rank_), "MPI_Comm_rank");
}

Wire::~Wire() {
  // MPI may touch its arrays until it ends.
  static std::vector<std::unique_ptr<State>> kept;
  kept.push_back(std::move(state_));
}

void Wire::post(int to, std::string text) {
  State::OpenLetter& open = state_->outgoing.emplace_back(Letter{to, std::move(text)});
  if (MPI_Isend(open.letter.text.data(), static_cast<int>(open.letter.text.size()), MPI_CHAR, to,
                letter_tag, MPI_COMM_WORLD, &open.request) != MPI_SUCCESS)
    state_->outgoing.pop_back();
  state_->make_progress();
}

bool Wire::has_mail() {
  state_->make_progress();
  return !state_->arrived.empty();
}

std::optional<Wire::Letter> Wire::take() {
  if (!has_mail()) return std::nullopt;
  Letter letter = std::move(state_->arrived.front());
  state_->arrived.pop_front();
  return letter;
}

bool Wire::swap(int peer, int step, const Words& out, const Words& in,
                const std::function<bool()>& give_up) {
  constexpr int most_tags = 32'767;  // That every MPI has.
  constexpr int tests_between_looks = 64;
  const int tag = 1 + step % most_tags;
  std::array requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  bool works = MPI_Irecv(in->data(), static_cast<int>(in->size()), MPI_UINT64_T, peer, tag,
                         MPI_COMM_WORLD, requests.data()) == MPI_SUCCESS &&
               MPI_Isend(out->data(), static_cast<int>(out->size()), MPI_UINT64_T, peer, tag,
                         MPI_COMM_WORLD, &requests[1]) == MPI_SUCCESS;
  for (std::int64_t tests = 1; works; ++tests) {
    int done = 0;
    works = MPI_Testall(2, requests.data(), &done, MPI_STATUSES_IGNORE) == MPI_SUCCESS;
    if (works && done != 0) return true;
    if (tests % tests_between_looks != 0) continue;
    works = works && !give_up();
    std::this_thread::yield();
  }
  if (requests[0] != MPI_REQUEST_NULL) MPI_Cancel(requests.data());
  for (MPI_Request& request : requests) {
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
  state_->given_up.insert(state_->given_up.end(), {out, in});
  return false;
}

}  // namespace fusedstep::suite
