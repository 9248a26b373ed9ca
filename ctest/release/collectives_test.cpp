// The released manual's collectives.md, and the transport of gpus.md. These hold on any ranks.
#include <fstream>
#include <sstream>

#include <fusedstep/comm/all_gather.hpp>
#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/release/manual.hpp>
#include <fusedstep/kernels/codec/codec.hpp>

#ifdef FUSEDSTEP_HAS_MPI
#include <fusedstep/comm/mpi_transport.hpp>
#endif

namespace fusedstep::test {
namespace {

/// One call with a contribution for each local worker. Returns the hash of its results.
std::uint64_t reduce_once(AllReduce& all_reduce, int call) {
  std::vector<Floats> owned;
  std::vector<std::vector<Tensor>> gradients;
  const WorkerRange local = all_reduce.local_workers();
  for (int worker = local.first; worker < local.first + local.count; ++worker) {
    owned.insert(owned.end(), {pattern(300, worker + 9 * call), pattern(7, worker)});
    gradients.push_back({owned.end()[-2], owned.back()});
  }
  std::vector<Contribution> contributions;
  contributions.reserve(gradients.size());
  for (const auto& own : gradients) contributions.push_back({.gradients = own, .samples = 2});
  const Floats weights("weights", 300);
  const Floats bias("bias", 7);
  EXPECT_FALSE(all_reduce.run(contributions, std::vector<Tensor>{weights, bias}).skipped());
  return hash_of(weights, bias);
}

/// The second call's, so that residuals count.
std::uint64_t reduced(const AllReduceOptions& options, std::shared_ptr<Transport> link = world()) {
  AllReduce all_reduce(HostSpace(), std::move(link), {300, 7}, options);
  reduce_once(all_reduce, 0);
  return reduce_once(all_reduce, 1);
}

TEST(Collectives, AnAllReduceTakesEachOption) {
  std::vector<int> deal(world()->size());
  deal.back() = 4;
  EXPECT_EQ(reduced({.codec = "int8", .reduction = Reduction::mean, .workers = 4, .guard = true}),
            0x99144a8419db5d8fU);
  EXPECT_EQ(reduced({.codec = "sign",
                     .reduction = Reduction::sum,
                     .bucket_bytes = 4096,
                     .bucket_splits = {0},
                     .encoding = {.block = 50, .sign_mode = SignMode::deviation, .exact_below = 8},
                     .groups = {3, 1}}),
            0x89f5862d872c7832U);
  EXPECT_EQ(reduced({.codec = "int4",
                     .type = DataType::f32,
                     .encoding = {.rounding = Rounding::stochastic, .seed = 3},
                     .residuals = false,
                     .columns = {30, 7},
                     .deal = deal}),
            0x3fa391abf7597086U);
}

TEST(Collectives, RunInPlaceWithOrWithoutBlocking) {
  const auto ranks = static_cast<float>(world()->size());
  float value = 3;
  AllReduce all_reduce(HostSpace(), world(), {1});
  all_reduce.time_stages(true);
  all_reduce.start({{&value, 1}});
  while (!all_reduce.progress()) {
  }
  all_reduce.wait();
  EXPECT_EQ(value, 3 * ranks);
  EXPECT_GT(all_reduce.stage_times().codec() + all_reduce.stage_times().transport, 0);
  AllReduce(HostSpace(), world(), {1}, {.reduction = Reduction::mean}).run({{&value, 1}}, 2);
  EXPECT_EQ(value, 1.5F * ranks);
}

TEST(Collectives, ScatterGatherAndBroadcastByOwner) {
  const int last = world()->size() - 1;
  const bool is_last = world()->rank() == last;
  float value = 2;
  ReduceScatter(HostSpace(), world(), {1}, {last}).run({{&value, 1}});
  EXPECT_EQ(value, is_last ? 2 * (last + 1) : 2);
  AllGather(HostSpace(), world(), {1}, {last}).run({{&value, 1}});
  EXPECT_EQ(value, 2 * (last + 1));
  value = is_last ? 1.001F : 0;
  Broadcast(HostSpace(), world(), {1}, last, {.codec = "bf16"}).run({{&value, 1}});
  EXPECT_EQ(value, 1);
}

TEST(Collectives, GoOnFromTheResidualsThatTheReleaseSaved) {
  const auto sign = [](std::shared_ptr<Transport> link) {
    return AllReduce(HostSpace(), std::move(link), {300, 7}, {.codec = "sign", .workers = 2});
  };
  AllReduce unbroken = sign(single_process_transport());
  reduce_once(unbroken, 0);
  std::stringstream written;
  write_residuals(written, unbroken.save_residuals());
  const std::uint64_t next = reduce_once(unbroken, 1);
  EXPECT_EQ(next, 0x20afb5d8c6a2206cU);

  std::ifstream stored(released_file("residuals.bin"), std::ios::binary);
  AllReduce resumed = sign(world());
  resumed.load_residuals(read_residuals(stored));
  EXPECT_EQ(reduce_once(resumed, 1), next);
  resumed.load_residuals(std::vector{read_residuals(written)});
  resumed.rescale_residuals(2);
  EXPECT_EQ(reduce_once(resumed, 1), 0x15bca5a6a8593e74U);
}

TEST(Collectives, ACodecByItselfWritesTheWireFormat) {
  const auto round_trip = [](const char* name) {
    const Floats values = pattern(1024, 1);
    const Floats results("results", 1024);
    Codec codec(HostSpace(), name, {1024});
    std::vector<std::byte> wire(codec.wire_bytes());
    codec.encode(std::vector<Tensor>{values}, wire);
    codec.decode(wire, std::vector<Tensor>{results});
    return hash_of(wire, results);
  };
  EXPECT_EQ(round_trip("exact"), 0x5f592ad1bbc5e545U);
  EXPECT_EQ(round_trip("sign"), 0x6eddbbf5eda3d9eaU);
  EXPECT_EQ(round_trip("int4"), 0xdb7e70a2906e8fe7U);
  EXPECT_EQ(round_trip("int8"), 0xec5bb95c601aff74U);
  EXPECT_EQ(round_trip("bf16"), 0x0a43a817481eaa45U);
  EXPECT_EQ(round_trip("f16"), 0x3ad80b6d8bf52bbaU);
  EXPECT_EQ(round_trip("fp8"), 0x3b5e60b25fef6d3bU);
  EXPECT_EQ(round_trip("mxfp4"), 0xffe27fc65645188dU);
}

/// A user's transport, with only the members that the release required.
class OwnTransport final : public Transport {
 public:
  int rank() const override { return inner_->rank(); }
  int size() const override { return inner_->size(); }
  void start(const Executor& executor, int channel, std::span<const Message> sends,
             std::span<const Message> receives) override {
    inner_->start(executor, channel, sends, receives);
  }
  void finish(const Executor& executor, int channel) override { inner_->finish(executor, channel); }
  void all_gather(const void* mine, void* all, int bytes) override {
    inner_->all_gather(mine, all, bytes);
  }
  void native_sum(const Tensor& mine, const Tensor& sum) override { inner_->native_sum(mine, sum); }

 private:
  std::shared_ptr<Transport> inner_ = world();
};

TEST(Transports, AUserMayDeriveOne) {
  const AllReduceOptions options{.codec = "int8", .workers = 3};
  EXPECT_EQ(reduced(options, std::make_shared<OwnTransport>()),
            reduced(options, single_process_transport()));
}

TEST(Transports, NcclRefusesAHostsExecutor) {
  EXPECT_THROW(nccl_transport(world(), HostSpace(), {.timeout = 600}), std::invalid_argument);
}

#ifdef FUSEDSTEP_HAS_MPI
TEST(Transports, ThoseOfMpiTakeTheirOptions) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  const AllReduceOptions options{.codec = "int8", .workers = 3};
  const MpiOptions mpi{.timeout = 600, .always_stage = true, .pipeline_chunk = 1024};
  const std::uint64_t alone = reduced(options, single_process_transport());
  EXPECT_EQ(reduced(options, mpi_transport(MPI_COMM_WORLD)), alone);
  EXPECT_EQ(reduced(options, shared_window_transport(MPI_COMM_WORLD, mpi)), alone);
}
#endif

}  // namespace
}  // namespace fusedstep::test
