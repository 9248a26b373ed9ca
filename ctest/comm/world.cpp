#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

#include <fusedstep/ctest/comm/world.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi_transport.hpp>
#endif

namespace fusedstep::test {

#ifdef FUSEDSTEP_HAS_MPI
namespace {

const char* const wanted_ranks = std::getenv("FUSEDSTEP_TEST_RANKS");

class MpiEnvironment : public testing::Environment {
 public:
  void SetUp() override {
    int provided = 0;
    ASSERT_EQ(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), MPI_SUCCESS);
    ASSERT_EQ(std::to_string(world()->size()), wanted_ranks) << "the launcher does not match MPI";
  }
  void TearDown() override { MPI_Finalize(); }
};

[[maybe_unused]] const auto* const environment =
    wanted_ranks != nullptr ? testing::AddGlobalTestEnvironment(new MpiEnvironment) : nullptr;

}  // namespace
#endif

std::shared_ptr<Transport> world([[maybe_unused]] std::int64_t max_message_bytes) {
#ifdef FUSEDSTEP_HAS_MPI
  if (wanted_ranks != nullptr) return mpi_transport(MPI_COMM_WORLD, {max_message_bytes});
#endif
  return single_process_transport();
}

}  // namespace fusedstep::test
