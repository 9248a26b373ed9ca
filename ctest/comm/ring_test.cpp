// These tests hold both ends of a ring in one thread, so they decide when each end moves.
#include <gmock/gmock.h>

#include <fusedstep/comm/mpi/ring.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using detail::Ring;

class Rings : public testing::Test {
 protected:
  static constexpr std::int64_t capacity = 8192;

  /// One message, with the bytes that were sent and the buffer that may receive them.
  struct Posted {
    std::vector<std::byte> sent, buffer;
    const std::byte* location;

    bool is_lent() const { return location != buffer.data(); }
    bool has_arrived() const { return std::equal(sent.begin(), sent.end(), location); }
  };

  std::unique_ptr<Posted> post(int channel, std::int64_t bytes, bool may_lend = true) {
    auto posted = std::make_unique<Posted>();
    for (std::int64_t i = 0; i < bytes; ++i)
      posted->sent.push_back(static_cast<std::byte>(1 + random.below(255)));
    posted->buffer.resize(bytes);
    posted->location = posted->buffer.data();
    writer.post({.channel = channel,
                 .rest = {1, posted->sent.data(), bytes},
                 .burst = 1024,
                 .streaming_stores = random.below(2) == 0});
    reader.post({.channel = channel,
                 .rest = {0, posted->buffer.data(), bytes},
                 .burst = 512,
                 .location = may_lend ? &posted->location : nullptr});
    return posted;
  }

  /// Lets the ends take turns, and returns whether the channel's messages have arrived.
  bool finish(int channel) {
    for (int turn = 0; turn < 100 && receives[channel] > 0; ++turn) {
      writer.progress();
      reader.progress();
    }
    return receives[channel] == 0 && sends[channel] == 0;
  }

  Random random{1};
  alignas(64) std::array<std::byte, Ring::counters_bytes + capacity> memory{};
  detail::OpenMessages sends{}, receives{};
  detail::RingWriter writer{{memory.data(), capacity}, sends};
  detail::RingReader reader{{memory.data(), capacity}, receives};
};

TEST_F(Rings, LendAMessageWhereverItFallsInTheRing) {
  for (int i = 0; i < 50; ++i) {
    const auto posted = post(0, 1500 + i);
    ASSERT_TRUE(finish(0));
    EXPECT_TRUE(posted->is_lent() && posted->has_arrived());
    reader.release(0);
  }
}

TEST_F(Rings, CopyAMessageThatIsShortOrLongOrNotOffered) {
  for (const auto& [bytes, may_lend] :
       {std::pair{1, true}, {48, true}, {49, true}, {2049, true}, {30'000, true}, {1500, false}}) {
    const auto posted = post(3, bytes, may_lend);
    ASSERT_TRUE(finish(3));
    EXPECT_TRUE(!posted->is_lent() && posted->has_arrived()) << bytes;
  }
}

TEST_F(Rings, RecallALoanThatIsInTheWayOfALaterMessage) {
  const auto first = post(0, 2000);
  ASSERT_TRUE(finish(0));
  EXPECT_TRUE(first->is_lent());
  const auto second = post(1, 3 * capacity);
  ASSERT_TRUE(finish(1));
  EXPECT_FALSE(first->is_lent());
  EXPECT_TRUE(first->has_arrived() && second->has_arrived());
}

TEST_F(Rings, KeepEveryLoanIntactUnderAnyOrderOfReleases) {
  std::array<std::vector<std::unique_ptr<Posted>>, 4> channels;
  for (int turn = 0; turn < 3000; ++turn) {
    const auto channel = static_cast<int>(random.below(4));
    if (random.below(3) > 0 && channels[channel].size() < 4) {
      channels[channel].push_back(post(channel, 1 + random.below(2600), random.below(5) > 0));
      if (random.below(2) == 0) writer.progress();
      if (random.below(2) == 0) reader.progress();
      continue;
    }
    ASSERT_TRUE(finish(channel));
    for (const auto& posted : channels[channel]) ASSERT_TRUE(posted->has_arrived()) << turn;
    reader.release(channel);
    channels[channel].clear();
  }
}

TEST_F(Rings, NameAMessageThatIsNotTheOneDue) {
  std::array<std::byte, 8> bytes{};
  writer.post({.channel = 1, .rest = {1, bytes.data(), 8}, .burst = 1024});
  reader.post({.channel = 2, .rest = {0, bytes.data(), 4}, .burst = 1024});
  writer.progress();
  EXPECT_THAT(failure_of([&] { reader.progress(); }),
              testing::HasSubstr("sent 8 bytes on channel 1, where 4 on channel 2 were due"));
}

}  // namespace
}  // namespace fusedstep::test
