#include <array>
#include <deque>
#include <list>
#include <stdexcept>
#include <thread>

#include <fusedstep/comm/mpi/handles.hpp>
#include <fusedstep/suite/accept/point_to_point.hpp>

namespace fusedstep::suite {
namespace {

constexpr int message_tag = 0;

}  // namespace

struct PointToPoint::State {
  struct PendingMessage {
    Message message;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  void make_progress() {
    for (int found = 1; found != 0;) {
      MPI_Message handle = MPI_MESSAGE_NULL;
      MPI_Status status{};
      int bytes = 0;
      if (MPI_Improbe(MPI_ANY_SOURCE, message_tag, MPI_COMM_WORLD, &found, &handle, &status) !=
              MPI_SUCCESS ||
          found == 0)
        break;
      detail::check(MPI_Get_count(&status, MPI_CHAR, &bytes), "MPI_Get_count");
      PendingMessage& pending =
          incoming.emplace_back(Message{status.MPI_SOURCE, std::string(bytes, '\0')});
      if (MPI_Imrecv(pending.message.text.data(), bytes, MPI_CHAR, &handle, &pending.request) !=
          MPI_SUCCESS)
        incoming.pop_back();
    }
    // A message whose transfer fails is dropped. Rank 0 then sees a rank that does not answer.
    const auto has_ended = [](PendingMessage& pending, bool& succeeded) {
      int done = 0;
      succeeded = MPI_Test(&pending.request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS;
      return done != 0 || !succeeded;
    };
    bool succeeded = false;
    outgoing.remove_if([&](PendingMessage& pending) { return has_ended(pending, succeeded); });
    incoming.remove_if([&](PendingMessage& pending) {
      if (!has_ended(pending, succeeded)) return false;
      if (succeeded) arrived.push_back(std::move(pending.message));
      return true;
    });
  }

  std::list<PendingMessage> incoming, outgoing;
  std::deque<Message> arrived;
  std::vector<SharedBuffer> abandoned;
};

PointToPoint::PointToPoint() : state_(std::make_unique<State>()) {
  detail::check(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN),
                "MPI_Comm_set_errhandler");
  detail::check(MPI_Comm_rank(MPI_COMM_WORLD, &rank_), "MPI_Comm_rank");
}

PointToPoint::~PointToPoint() {
  // MPI may access the buffers of unfinished transfers until it is finalised.
  static std::vector<std::unique_ptr<State>> kept;
  kept.push_back(std::move(state_));
}

void PointToPoint::send(int to, std::string text) {
  State::PendingMessage& pending = state_->outgoing.emplace_back(Message{to, std::move(text)});
  if (MPI_Isend(pending.message.text.data(), static_cast<int>(pending.message.text.size()),
                MPI_CHAR, to, message_tag, MPI_COMM_WORLD, &pending.request) != MPI_SUCCESS)
    state_->outgoing.pop_back();
  state_->make_progress();
}

bool PointToPoint::has_message() {
  state_->make_progress();
  return !state_->arrived.empty();
}

std::optional<PointToPoint::Message> PointToPoint::try_receive() {
  if (!has_message()) return std::nullopt;
  Message message = std::move(state_->arrived.front());
  state_->arrived.pop_front();
  return message;
}

bool PointToPoint::send_receive(int peer, int step, const SharedBuffer& out, const SharedBuffer& in,
                                const std::function<bool()>& should_stop) {
  constexpr int max_tag = 32'767;  // The largest tag that the MPI standard guarantees.
  constexpr int tests_between_yields = 64;
  const int tag = 1 + step % max_tag;
  std::array requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  bool works = MPI_Irecv(in->data(), static_cast<int>(in->size()), MPI_UINT64_T, peer, tag,
                         MPI_COMM_WORLD, requests.data()) == MPI_SUCCESS &&
               MPI_Isend(out->data(), static_cast<int>(out->size()), MPI_UINT64_T, peer, tag,
                         MPI_COMM_WORLD, &requests[1]) == MPI_SUCCESS;
  for (std::int64_t tests = 1; works; ++tests) {
    int done = 0;
    works = MPI_Testall(2, requests.data(), &done, MPI_STATUSES_IGNORE) == MPI_SUCCESS;
    if (works && done != 0) return true;
    if (tests % tests_between_yields != 0) continue;
    works = works && !should_stop();
    std::this_thread::yield();
  }
  if (requests[0] != MPI_REQUEST_NULL) MPI_Cancel(requests.data());
  for (MPI_Request& request : requests) {
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
  state_->abandoned.insert(state_->abandoned.end(), {out, in});
  return false;
}

}  // namespace fusedstep::suite
