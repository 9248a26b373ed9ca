#include <exception>
#include <memory>

#include <fusedstep/suite/checkpoint/letter.hpp>
#include <fusedstep/suite/checkpoint/relay.hpp>
#include <fusedstep/suite/checkpoint/source.hpp>
#include <fusedstep/suite/checkpoint/together.hpp>

namespace fusedstep::checkpoint {
namespace {

/// One that no collective uses.
constexpr int relay_channel = Transport::channels - 1;

/// Bytes that this rank will send.
struct Delivery {
  int receiver;
  Source* source;
  std::string array;
  Match match;
};

class Relay {
 public:
  Relay(Transport& transport, State& state) : transport_(transport), state_(state) {}

  /// Returns, for each delivery: its receiver, which of that one's pieces, and which bytes.
  Letter offer(const std::vector<Letter>& wishes, const std::map<int, std::string>& served) {
    Letter offers;
    for (const auto& [part, path] : served) {
      Source& source = about(path, [&]() -> Source& {
        return *sources_.emplace_back(std::make_unique<Source>(path));
      });
      for (int rank = 0; rank < transport_.size(); ++rank)
        offer_to(rank, wishes[rank], source, offers);
    }
    return offers;
  }

  /// A read that fails must not leave the receiver waiting, so it is told of afterwards.
  void send() {
    std::vector<std::byte> block(State::block_bytes);
    for (const auto& [receiver, source, array, match] : deliveries_) {
      for (std::int64_t done = 0; done < match.extent.bytes; done += State::block_bytes) {
        const std::span bytes(block.data(),
                              std::min(State::block_bytes, match.extent.bytes - done));
        try {
          source->file.read(array, match.stored + done, bytes);
        } catch (const Damaged&) {
          failure = std::current_exception();
        }
        move(receiver, bytes, true);
      }
    }
  }

  void receive(int sender, const Piece& piece) {
    state_.copy_in(piece, [&](std::span<std::byte> bytes, std::int64_t /*offset*/) {
      move(sender, bytes, false);
    });
  }

  std::exception_ptr failure;

 private:
  void offer_to(int rank, Letter wishes, Source& source, Letter& offers) {
    for (std::int64_t index = 0; !wishes.empty(); ++index) {
      const std::string array = wishes.text();
      const Extent wanted{wishes.number(), wishes.number()};
      // Every part has what is not a residual. A rank has read all that it could reach itself.
      if ((!is_residual(array) && source.header.part > 0) || rank == transport_.rank()) continue;
      for (const Match& match : source.find(array, wanted)) {
        deliveries_.push_back({rank, &source, array, match});
        offers.add(rank, index, match.extent.offset, match.extent.bytes);
      }
    }
  }

  void move(int peer, std::span<std::byte> bytes, bool sends) {
    const Message message{peer, bytes.data(), std::ssize(bytes)};
    const std::span one(&message, 1);
    transport_.start(host_, relay_channel, one.first(sends ? 1 : 0), one.first(sends ? 0 : 1));
    transport_.finish(host_, relay_channel);
  }

  Transport& transport_;
  State& state_;
  Executor host_ = Executor::host();
  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<Delivery> deliveries_;
};

}  // namespace

void relay(Transport& transport, State& state, const std::vector<Piece>& lacking,
           const std::map<int, std::string>& served) {
  Letter mine;
  for (const Piece& piece : lacking) mine.add(piece.path, piece.offset, piece.bytes);
  const std::vector<Letter> wishes = mine.gather(transport);
  if (std::ranges::all_of(wishes, &Letter::empty)) return;

  Relay carrier(transport, state);
  Letter offered;
  together(transport, [&] { offered = carrier.offer(wishes, served); });
  std::vector<Letter> offers = offered.gather(transport);
  std::vector<std::int64_t> received(lacking.size());
  // Senders take turns, so that none waits for a rank that is itself sending.
  for (int sender = 0; sender < transport.size(); ++sender) {
    if (sender == transport.rank()) carrier.send();
    for (Letter& offer = offers[sender]; !offer.empty();) {
      const std::int64_t receiver = offer.number();
      const std::int64_t index = offer.number();
      const Extent extent{offer.number(), offer.number()};
      if (receiver != transport.rank()) continue;
      carrier.receive(sender, lacking[index].part(extent));
      received[index] += extent.bytes;
    }
  }
  together(transport, [&] {
    if (carrier.failure) std::rethrow_exception(carrier.failure);
    for (std::size_t i = 0; i < lacking.size(); ++i) {
      if (received[i] != lacking[i].bytes) throw Damaged("no file has all of " + lacking[i].path);
    }
  });
}

}  // namespace fusedstep::checkpoint
