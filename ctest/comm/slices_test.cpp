// Collectives over slices of tensors must give the bits that the reference gives for whole ones.
#include <gmock/gmock.h>

#include <fusedstep/comm/all_gather.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/kernels/slicing.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

class SlicedCollectives : public OnEveryBackend {
 protected:
  static constexpr int worker_count = 3;
  /// The second tensor is below `exact_below`, and so are most slices of the others.
  inline static const Sizes sizes{5003, 700, 2500};

  static AllReduceOptions options_for(const CodecInfo& codec) {
    return {.codec = std::string(codec.name),
            .workers = worker_count,
            .bucket_bytes = 8192,
            .encoding = stochastic_encoding(codec)};
  }

  static reference::Exchange<float> twin_for(const CodecInfo& codec) {
    return reference::Exchange<float>(
        {.codec = std::string(codec.name), .encoding = stochastic_encoding(codec)});
  }

  /// Returns slices of all tensors, the last tensor's first.
  std::vector<ParameterInfo> slices_for(const CodecInfo& codec) {
    std::vector<ParameterInfo> all;
    for (std::int64_t index = 0; index < std::ssize(sizes); ++index) {
      const std::vector<ParameterInfo> slices = random_slices(
          index, sizes[index], 5, slice_alignment(codec, stochastic_encoding(codec)), random_);
      all.insert(all.begin(), slices.begin(), slices.end());
    }
    return all;
  }

  std::vector<reference::Worker> next_workers() {
    std::vector<reference::Worker> workers(worker_count);
    for (reference::Worker& worker : workers) {
      for (const std::int64_t size : sizes) worker.gradients.emplace_back(random_.values(size));
    }
    return workers;
  }

  /// Returns a copy of each of `slices` of `tensors`, in the executor's memory.
  static std::vector<Tensor> add_slices(Arrays& arrays, const reference::Gradients& tensors,
                                        const std::vector<ParameterInfo>& slices) {
    std::vector<Tensor> added;
    added.reserve(slices.size());
    for (const ParameterInfo& slice : slices)
      added.push_back(arrays.add(values_in(tensors, slice)));
    return added;
  }

  static Values values_in(const reference::Gradients& tensors, const ParameterInfo& slice) {
    const Values whole = tensors[slice.index].value_or(Values());
    return {whole.begin() + slice.offset, whole.begin() + slice.offset + slice.size};
  }

  /// Sums `slices` of the workers' gradients, and compares them with those of `expected`.
  static void expect_sum(AllReduce& all_reduce, const std::vector<ParameterInfo>& slices,
                         const std::vector<reference::Worker>& workers,
                         const std::optional<reference::Gradients>& expected) {
    Arrays arrays(executor());
    const WorkerRange local = all_reduce.local_workers();
    std::vector<std::vector<Tensor>> gradients(local.count);
    std::vector<Contribution> contributions(local.count);
    for (int i = 0; i < local.count; ++i) {
      gradients[i] = add_slices(arrays, workers[local.first + i].gradients, slices);
      contributions[i].gradients = gradients[i];
    }
    const std::vector<Tensor> results = add_slices(arrays, workers[0].gradients, slices);
    all_reduce.run(contributions, results);
    for (std::size_t i = 0; i < slices.size(); ++i) {
      EXPECT_TRUE(expected && same_bits(arrays.read(results[i]), values_in(*expected, slices[i])))
          << "slice " << i;
    }
  }

 private:
  Random random_{12};
};

TEST_P(SlicedCollectives, AllReduceInOneCollectiveOrSeveralToTheBitsOfTheWhole) {
  for (const CodecInfo& codec : codec_table()) {
    SCOPED_TRACE(codec.name);
    const std::vector<ParameterInfo> all = slices_for(codec);
    const std::vector<ParameterInfo> lists[] = {
        all, {all.begin(), all.begin() + 7}, {all.begin() + 7, all.end()}};
    std::vector<AllReduce> collectives;
    collectives.reserve(std::size(lists));
    for (const std::vector<ParameterInfo>& slices : lists)
      collectives.emplace_back(executor(), world(), slices, options_for(codec));
    reference::Exchange<float> twin = twin_for(codec);
    for (int step = 0; step < 2; ++step) {
      const std::vector<reference::Worker> workers = next_workers();
      const auto expected = twin.all_reduce(workers);
      for (std::size_t i = 0; i < collectives.size(); ++i)
        expect_sum(collectives[i], lists[i], workers, expected);
    }
  }
}

TEST_P(SlicedCollectives, AllGatherToTheBitsOfTheWhole) {
  const CodecInfo& codec = find_codec("int4");
  const std::vector<ParameterInfo> slices = slices_for(codec);
  const reference::Gradients values = next_workers()[0].gradients;
  Arrays arrays(executor());
  const std::vector<Tensor> tensors = add_slices(arrays, values, slices);
  AllGather(executor(), world(), slices, {},
            {.codec = "int4", .encoding = stochastic_encoding(codec)})
      .run(tensors);
  const reference::Gradients expected = twin_for(codec).all_gather(values);
  for (std::size_t i = 0; i < slices.size(); ++i)
    EXPECT_TRUE(same_bits(arrays.read(tensors[i]), values_in(expected, slices[i]))) << i;
}

TEST_P(SlicedCollectives, ResumeFromResidualsThatWereSavedWithOtherSlices) {
  const CodecInfo& codec = find_codec("int4");
  const std::vector<ParameterInfo> whole = ParameterList(sizes).infos();
  reference::Exchange<float> twin = twin_for(codec);
  std::vector<Residuals> saved;
  for (const auto& slices : {whole, slices_for(codec), slices_for(codec), whole}) {
    // Each rank runs all workers, so that it saves all residuals.
    AllReduce all_reduce(executor(), single_process_transport(), slices, options_for(codec));
    if (!saved.empty()) all_reduce.load_residuals(saved);
    const std::vector<reference::Worker> workers = next_workers();
    expect_sum(all_reduce, slices, workers, twin.all_reduce(workers));
    saved = {all_reduce.save_residuals()};
  }
}

INSTANTIATE_TEST_SUITE_P(On, SlicedCollectives, every_backend(), backend_name);

TEST(SliceRefusal, ReachesAllRanksIfOneHasOtherDescriptors) {
  if (world()->size() == 1) GTEST_SKIP() << "this needs several ranks";
  const std::pair<ParameterInfo, const char*> differences[] = {
      {{.name = "w", .shape = {8}, .index = -5, .size = 4}, "the parameters' indices"},
      {{.name = "w", .shape = {8}, .offset = 4}, "the slices' offsets"},
      {{.name = "v", .shape = {8}, .size = 4}, "names and shapes"},
      {{.name = "w", .shape = {2}, .size = 4}, "names and shapes"}};
  for (const auto& [odd, cause] : differences) {
    const ParameterInfo slice =
        world()->rank() == 1 ? odd : ParameterInfo{.name = "w", .shape = {8}, .size = 4};
    EXPECT_THAT(refusal_of([&] { return AllReduce(Executor::host(), world(), {slice}); }),
                testing::AllOf(testing::HasSubstr("ranks disagree"), testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace fusedstep::test
