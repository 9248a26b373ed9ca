#include <array>
#include <chrono>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include <fusedstep/ctest/comm/world.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi_transport.hpp>
#endif

namespace fusedstep::test {

#ifdef FUSEDSTEP_HAS_MPI
namespace {

const char* const wanted_ranks = std::getenv("FUSEDSTEP_TEST_RANKS");

std::array<std::shared_ptr<Transport>, 4> worlds;

class MpiEnvironment : public testing::Environment {
 public:
  void SetUp() override {
    int provided = 0;
    ASSERT_EQ(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), MPI_SUCCESS);
    ASSERT_EQ(std::to_string(world()->size()), wanted_ranks) << "the launcher does not match MPI";
  }
  void TearDown() override {
    for (auto& transport : worlds) transport.reset();
    MPI_Finalize();
  }
};

[[maybe_unused]] const auto* const environment =
    wanted_ranks != nullptr ? testing::AddGlobalTestEnvironment(new MpiEnvironment) : nullptr;

}  // namespace
#endif

std::shared_ptr<Transport> world([[maybe_unused]] Link link) {
#ifdef FUSEDSTEP_HAS_MPI
  if (wanted_ranks != nullptr) {
    std::shared_ptr<Transport>& made = worlds.at(static_cast<int>(link));
    if (made != nullptr) return made;
    const MpiOptions options{.max_message_bytes = link == Link::short_messages ? 1000 : 1 << 30,
                             .timeout = 120};
    if (link == Link::messages || link == Link::short_messages)
      return made = mpi_transport(MPI_COMM_WORLD, options);
    const std::int64_t bytes = link == Link::windows ? 1 << 20 : 5000 * std::stoi(wanted_ranks);
    return made =
               shared_window_transport(MPI_COMM_WORLD, options, {.bytes = bytes, .required = true});
  }
#endif
  return single_process_transport();
}

namespace {

class Delayed final : public Transport {
 public:
  explicit Delayed(std::shared_ptr<Transport> inner)
      : inner_(std::move(inner)), random_(inner_->rank() + 1) {}

  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    pause();
    inner_->start(executor, channel, sends, receives);
  }
  bool ready(int channel) override { return random_() % 4 != 0 && inner_->ready(channel); }
  void finish(const Executor& executor, int channel) override {
    pause();
    inner_->finish(executor, channel);
  }
  void all_gather(const void* mine, void* all, int bytes) override {
    inner_->all_gather(mine, all, bytes);
  }

 private:
  void pause() {
    if (size() > 1 && random_() % 32 == 0)
      std::this_thread::sleep_for(std::chrono::microseconds(random_() % 1000));
  }

  std::shared_ptr<Transport> inner_;
  std::mt19937 random_;
};

}  // namespace

std::shared_ptr<Transport> delayed(std::shared_ptr<Transport> transport) {
  return std::make_shared<Delayed>(std::move(transport));
}

}  // namespace fusedstep::test
