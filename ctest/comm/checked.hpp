#pragma once

#include <type_traits>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>
#include <fusedstep/ctest/comm/world.hpp>
#include <fusedstep/ctest/support/encodings.hpp>
#include <fusedstep/reference/comm/exchange.hpp>

namespace fusedstep::test {

using Sizes = std::vector<std::int64_t>;

inline const Sizes awkward_sizes{1, 2, 0, 7, 33, 1023, 1024, 1025, 20'001, 32};

/// The option `type` of a collective, and the type of each tensor's sources and result.
struct TensorTypes {
  DataType option = DataType::f32;
  std::vector<DataType> sources = {}, results = {};
};

/// Runs a collective and the reference on the same gradients, and compares their bits. The tensors
/// are unaligned, and have guard values on both sides. Without `types`, all are `Real`s.
template <class Real, class Sum = AllReduce>
class CheckedSum {
 public:
  using Reals = std::vector<Real>;
  using Workers = std::vector<reference::WorkerOf<Real>>;
  static constexpr bool scatters = std::is_same_v<Sum, ReduceScatter>;

  CheckedSum(Executor executor, Sizes sizes, const AllReduceOptions& options,
             const std::shared_ptr<Transport>& transport = world(),
             const std::vector<int>& owners = {}, const std::optional<TensorTypes>& types = {})
      : executor_(std::move(executor)),
        sizes_(std::move(sizes)),
        owners_(owners),
        rank_(transport->rank()),
        types_(types.value_or(TensorTypes{type_of<Real>, std::vector(sizes_.size(), type_of<Real>),
                                          std::vector(sizes_.size(), type_of<Real>)})),
        may_overflow_late_(options.codec == "f16" ||
                           std::ranges::count(types_.results, DataType::f16) > 0),
        real_(build(transport, options)),
        twin_({.codec = options.codec,
               .mean = options.reduction == Reduction::mean,
               .guard = options.guard,
               .encoding = options.encoding,
               .residuals = options.residuals,
               .groups = options.groups,
               .columns = options.columns,
               .result_types = types_.results}) {}

  /// Takes all workers, of which this rank uses its own. Returns the first result, or none if the
  /// exchange is skipped. Every other call is started and polled.
  Reals run(Workers workers) {
    Arrays arrays(executor_);
    const WorkerRange local = real_.local_workers();
    std::vector<std::vector<Tensor>> gradients(local.count, std::vector<Tensor>(sizes_.size()));
    std::vector<Tensor> results(sizes_.size());
    // Only an all-reduce can leave a tensor out.
    if (scatters) fill_gaps(workers[0].gradients);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      for (int w = 0; w < std::ssize(workers); ++w) {
        std::optional<Reals>& gradient = workers[w].gradients[i];
        if (!gradient) continue;
        const Array source = array_of(*gradient, types_.sources[i]);
        gradient = reference::values_of<Real>(source);
        if (results[i].absent())
          results[i] =
              arrays.add_array(array_of(Reals(sizes_[i], untouched), types_.results[i]), w % 8);
        if (w >= local.first && w < local.first + local.count)
          gradients[w - local.first][i] = arrays.add_array(source, (w + sizes_[i]) % 8);
      }
    }
    std::vector<Contribution> parts(local.count);
    for (int w = 0; w < local.count; ++w)
      parts[w] = {gradients[w], workers[local.first + w].samples};

    const bool skipped = call(parts, results);
    const auto expected = scatters ? twin_.reduce_scatter(workers) : twin_.all_reduce(workers);
    EXPECT_EQ(skipped, !expected);
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      if (results[i].absent() || (skipped && may_overflow_late_)) continue;
      const Reals as_before(results[i].size(), untouched);
      const bool is_written = expected && (!scatters || owners_[i] == rank_);
      EXPECT_TRUE(same_array(
          arrays.stored(results[i]),
          array_of(is_written ? (*expected)[i].value_or(as_before) : as_before, types_.results[i])))
          << "tensor " << i;
    }
    EXPECT_TRUE(arrays.guards_intact());
    return skipped || results[0].absent() ? Reals()
                                          : reference::values_of<Real>(arrays.stored(results[0]));
  }

  Sum& real() { return real_; }

 private:
  static constexpr Real untouched = 777;

  void fill_gaps(std::vector<std::optional<Reals>>& gradients) const {
    for (std::size_t i = 0; i < sizes_.size(); ++i) {
      if (!gradients[i]) gradients[i] = Reals(sizes_[i]);
    }
  }

  Sum build(const std::shared_ptr<Transport>& transport, AllReduceOptions options) const {
    options.type = types_.option;
    if constexpr (scatters) {
      return {executor_, transport, sizes_, owners_, options};
    } else {
      return {executor_, transport, sizes_, options};
    }
  }

  bool call(std::span<const Contribution> parts, std::span<const Tensor> results) {
    // Ranks take turns, so that `run` on one rank meets `start` on another in the same call.
    if (++calls_ % 2 == rank_ % 2) return real_.run(parts, results).skipped();
    real_.start(parts, results);
    for (int polls = 0; polls < 100 && !real_.progress();) ++polls;
    return real_.wait().skipped();
  }

  Executor executor_;
  Sizes sizes_;
  std::vector<int> owners_;
  int rank_;
  TensorTypes types_;
  bool may_overflow_late_;  ///< The guard may skip a call after it has written the results.
  Sum real_;
  reference::Exchange<Real> twin_;
  int calls_ = 0;
};

template <class Real>
std::vector<reference::WorkerOf<Real>> random_workers(int count, const Sizes& sizes,
                                                      Random& random) {
  std::vector<reference::WorkerOf<Real>> workers(count);
  for (auto& worker : workers) {
    worker.samples = random.below(6);
    for (const std::int64_t size : sizes)
      worker.gradients.push_back(
          random.below(6) == 0 ? std::nullopt : std::optional(random_reals<Real>(size, random)));
  }
  return workers;
}

inline std::shared_ptr<Transport> random_transport(Random& random) {
  const std::shared_ptr<Transport> transport = world(static_cast<Link>(random.below(4)));
  return random.below(2) == 0 ? delayed(transport) : transport;
}

inline std::vector<int> random_owners(std::size_t tensors, Random& random) {
  std::vector<int> owners(tensors);
  for (int& owner : owners) owner = static_cast<int>(random.below(world()->size()));
  return owners;
}

/// Returns random group sizes, or in half of the calls an empty list.
inline std::vector<int> random_groups(int workers, Random& random) {
  std::vector<int> groups;
  for (int left = random.below(2) == 0 ? workers : 0; left > 0; left -= groups.back())
    groups.push_back(static_cast<int>(1 + random.below(left)));
  return groups;
}

/// Returns a random number of workers for each rank, or in half of the calls an empty list.
inline std::vector<int> random_deal(int workers, Random& random) {
  std::vector<int> deal(random.below(2) * world()->size());
  for (int worker = 0; worker < workers && !deal.empty(); ++worker)
    ++deal[random.below(world()->size())];
  return deal;
}

inline std::int64_t random_bucket_bytes(Random& random) {
  return random.below(4) == 0 ? 0 : 4096 * (1 + random.below(12));
}

/// Checks three steps with random settings, which are the same on all ranks. By default the
/// transport is random too.
template <class Real, class Sum>
void check_random_sum(const Executor& executor, const CodecInfo& codec, int workers, Random& random,
                      std::shared_ptr<Transport> transport = nullptr,
                      const std::optional<TensorTypes>& types = {}) {
  SCOPED_TRACE(testing::Message() << codec.name << ", " << workers << " workers");
  const Sizes& sizes = awkward_sizes;
  AllReduceOptions options{std::string(codec.name),
                           random.below(2) == 0 ? Reduction::sum : Reduction::mean, workers,
                           random.below(2) == 0, random_bucket_bytes(random)};
  options.encoding = random_encoding(codec, random);
  options.columns = random_columns(codec, sizes.size(), random);
  options.residuals = random.below(4) != 0;
  if (!CheckedSum<Real, Sum>::scatters && random.below(3) == 0) options.bucket_splits = {1, 2, 6};
  options.groups = random_groups(workers, random);
  options.deal = random_deal(workers, random);
  if (transport == nullptr) transport = random_transport(random);
  CheckedSum<Real, Sum> sum(executor, sizes, options, transport,
                            random_owners(sizes.size(), random), types);
  for (int step = 0; step < 3; ++step) sum.run(random_workers<Real>(workers, sizes, random));
}

}  // namespace fusedstep::test
