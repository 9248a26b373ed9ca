// Collectives on bf16 and f16 tensors. These tests run alone and on several ranks.
#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/ctest/comm/checked.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsNan;

class HalfTensors : public OnEveryBackend {
 protected:
  /// The values of the option `type` under which tensors can have 16 bits.
  static constexpr DataType option_types[] = {DataType::bf16, DataType::f16, DataType::f32};

  /// Returns `type` for every source and result, or for f32 a random type for each.
  static TensorTypes random_types(DataType type, Random& random) {
    TensorTypes types{.option = type};
    for (auto* side : {&types.sources, &types.results}) {
      side->resize(awkward_sizes.size());
      for (DataType& one : *side)
        one = type == DataType::f32 ? option_types[random.below(3)] : type;
    }
    return types;
  }

  static TensorTypes one_tensor(DataType option, DataType source, DataType result) {
    return {.option = option, .sources = {source}, .results = {result}};
  }

  static std::vector<reference::Worker> two_workers(const Values& first, const Values& second) {
    return {{{first}}, {{second}}};
  }

  /// Checks two calls of an all-gather or a broadcast. A tensor is in place where its types allow.
  static void check_copy(const CodecInfo& codec, DataType type, bool broadcasts, Random& random) {
    const Sizes& sizes = awkward_sizes;
    const TensorTypes types = random_types(type, random);
    const CopyOptions options{std::string(codec.name), random_bucket_bytes(random), type,
                              random_encoding(codec, random), random.below(2) == 0};
    std::vector<int> owners = random_owners(sizes.size(), random);
    if (broadcasts) owners = std::vector<int>(sizes.size(), owners.front());
    const std::shared_ptr<Transport> transport = random_transport(random);
    std::optional<Broadcast> broadcast;
    std::optional<AllGather> all_gather;
    AllGather& copy = broadcasts
                          ? broadcast.emplace(executor(), transport, sizes, owners[0], options)
                          : all_gather.emplace(executor(), transport, sizes, owners, options);
    reference::Exchange<float> twin(
        {.codec = options.codec, .encoding = options.encoding, .residuals = options.residuals});

    for (const bool in_place : {false, true}) {
      Arrays arrays(executor());
      reference::Gradients values(sizes.size());
      std::vector<Tensor> sources(sizes.size());
      std::vector<Tensor> results(sizes.size());
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        const Array own = array_of(random.values(sizes[i]), types.sources[i]);
        values[i] = reference::values_of<float>(own);
        results[i] = arrays.add_as(types.results[i], Values(sizes[i], 777), 3);
        if (owners[i] != transport->rank()) continue;
        sources[i] = arrays.add_array(own, 1);
        if (in_place && own.type == types.results[i]) results[i] = sources[i];
      }
      copy.run(sources, results);
      const auto expected = broadcasts ? twin.broadcast(values) : twin.all_gather(values);
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        EXPECT_TRUE(
            same_array(arrays.stored(results[i]), array_of(expected[i].value(), types.results[i])))
            << "tensor " << i;
      }
      EXPECT_TRUE(arrays.guards_intact());
    }
  }
};

TEST_P(HalfTensors, SumsAreThoseOfF32Rounded) {
  Random random(21);
  for (const CodecInfo& codec : codec_table()) {
    for (const DataType type : option_types) {
      SCOPED_TRACE(to_string(type));
      // Without compression, the way of the values depends on the workers and the groups.
      for (int round = 0; round < (codec.lossy ? 1 : 4); ++round) {
        const int workers = codec.lossy ? 3 : 1 + round;
        check_random_sum<float, AllReduce>(executor(), codec, workers, random, nullptr,
                                           random_types(type, random));
        check_random_sum<float, ReduceScatter>(executor(), codec, workers, random, nullptr,
                                               random_types(type, random));
      }
    }
  }
}

TEST_P(HalfTensors, CopiesAreThoseOfF32Rounded) {
  Random random(22);
  for (const CodecInfo& codec : codec_table()) {
    for (const DataType type : option_types) {
      SCOPED_TRACE(testing::Message() << codec.name << ", " << to_string(type));
      for (const bool broadcasts : {false, true}) check_copy(codec, type, broadcasts, random);
    }
  }
}

TEST_P(HalfTensors, AreRoundedOnceAndNotAfterEachAddition) {
  for (const std::vector<int>& groups : {std::vector<int>(), {2, 1}}) {
    CheckedSum<float> sum(executor(), {1}, {.workers = 3, .groups = groups}, world(), {},
                          one_tensor(DataType::bf16, DataType::bf16, DataType::bf16));
    // In bf16, 256 + 1 is 256.
    EXPECT_THAT(sum.run({{{Values{256}}}, {{Values{1}}}, {{Values{1}}}}), ElementsAre(258));
  }
}

TEST_P(HalfTensors, TravelInTwoBytesAndKeepInfinities) {
  for (const DataType type : {DataType::bf16, DataType::f16}) {
    // The longer tensor is summed by owners, and the shorter one by every rank.
    for (const std::int64_t size : {4, 40'000}) {
      CheckedSum<float> sum(executor(), {size}, {.workers = 2}, world(), {},
                            one_tensor(type, type, type));
      EXPECT_EQ(sum.real().encoded_bytes(), 2 * size);
      Values first{INFINITY, -INFINITY, INFINITY, 1};
      Values second{1, 1, -INFINITY, 2};
      first.resize(size);
      second.resize(size);
      Values result = sum.run(two_workers(first, second));
      result.resize(4);
      EXPECT_THAT(result, ElementsAre(INFINITY, -INFINITY, IsNan(), 3));
    }
  }
}

TEST_P(HalfTensors, AreSummedInPlace) {
  for (const DataType type : {DataType::bf16, DataType::f32}) {
    Arrays arrays(executor());
    const Tensor values = arrays.add_as(DataType::bf16, Values(40'001, 3), 1);
    AllReduce(executor(), world(), {values.size()}, {.type = type}).run({values});
    EXPECT_THAT(arrays.read(values), Each(3 * world()->size()));
    EXPECT_TRUE(arrays.guards_intact());
  }
}

TEST_P(HalfTensors, ThatOverflowSkipAGuardedCall) {
  const Values small{0.1F, 0.2F};
  for (const char* codec : {"exact", "int8", "f16"}) {
    for (const DataType option : {DataType::f16, DataType::f32}) {
      SCOPED_TRACE(testing::Message() << codec << ", " << to_string(option));
      CheckedSum<float> sum(executor(), {2}, {.codec = codec, .workers = 2, .guard = true}, world(),
                            {}, one_tensor(option, DataType::f16, DataType::f16));
      sum.run(two_workers(small, small));
      const Residuals before = sum.real().save_residuals();
      EXPECT_THAT(sum.run(two_workers({4e4F, 0.3F}, {4e4F, 0.7F})), IsEmpty());
      EXPECT_THAT(sum.run(two_workers({INFINITY, 0.3F}, small)), IsEmpty());
      EXPECT_EQ(sum.real().save_residuals(), before);
      EXPECT_THAT(sum.run(two_workers({6e4F, 1}, {-2e4F, 1})), testing::SizeIs(2));
    }
  }
}

TEST_P(HalfTensors, ThatOverflowOnOneRankSkipTheCallOnAll) {
  Arrays arrays(executor());
  AllReduce sum(executor(), world(), {1}, {.guard = true});
  // The rank whose result is too narrow has a small source, unless it is alone.
  const bool is_last = world()->rank() == world()->size() - 1;
  const Tensor source = arrays.add({world()->rank() == 0 ? 1e5F : 1});
  const Contribution part{{&source, 1}};
  for (const DataType type : {DataType::f16, DataType::bf16}) {
    const Tensor result = arrays.add_as(is_last ? type : DataType::f32, {0});
    EXPECT_EQ(sum.run({&part, 1}, {&result, 1}).skipped(), type == DataType::f16);
  }
}

TEST_P(HalfTensors, ShareSavedResidualsWithF32) {
  Arrays arrays(executor());
  AllReduce narrow(executor(), world(), {4}, {.codec = "sign", .type = DataType::bf16});
  AllReduce wide(executor(), world(), {4}, {.codec = "sign"});
  const Values values{1, 3, -2, -6};
  narrow.run({arrays.add_as(DataType::bf16, values)});
  EXPECT_EQ(narrow.worker_residual(0).type(), DataType::f32);
  EXPECT_NE(wide.save_residuals(), narrow.save_residuals());
  wide.load_residuals(narrow.save_residuals());
  narrow.run({arrays.add_as(DataType::bf16, values)});
  wide.run({arrays.add(values)});
  EXPECT_EQ(wide.save_residuals(), narrow.save_residuals());
}

TEST(HalfTensorRefusal, NamesTheCause) {
  Arrays arrays(Executor::host());
  const Tensor single = arrays.add({1, 2});
  const auto refusal = [&](DataType type, const Tensor& source, const Tensor& result) {
    AllReduce sum(Executor::host(), single_process_transport(), {2}, {.type = type});
    const Contribution part{{&source, 1}};
    return refusal_of([&] { sum.run({&part, 1}, {&result, 1}); });
  };
  const Tensor half = arrays.add_as(DataType::bf16, {1, 2});
  EXPECT_THAT(refusal(DataType::bf16, single, half), HasSubstr("gradient 0 is f32; expected bf16"));
  EXPECT_THAT(refusal(DataType::f16, half, half), HasSubstr("result 0 is bf16; expected f16"));
  EXPECT_THAT(refusal(DataType::f64, half, half), HasSubstr("result 0 is bf16; expected f64"));
  EXPECT_THAT(refusal(DataType::f32, single, {single.data(), DataType::f16, 2}),
              HasSubstr("its result at the same address is f16"));
}

INSTANTIATE_TEST_SUITE_P(On, HalfTensors, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
