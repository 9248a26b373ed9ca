// Slices of a tensor must give the bits that the reference gives for the whole tensor.
#include <gmock/gmock.h>

#include <fusedstep/ctest/kernels/slicing.hpp>
#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>
#include <fusedstep/reference/comm/exchange.hpp>
#include <fusedstep/reference/optim/parameter.hpp>

namespace fusedstep::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Descriptors = std::vector<ParameterInfo>;

class Slices : public OnEveryBackend {
 protected:
  static constexpr std::int64_t index = 7, size = 5003;
  static constexpr std::uint64_t seed = 3;

  /// Updates one tensor in `slices`, which `optimizer_count` optimizers take in turns.
  static void expect_update_of_whole(const char* rule, const RuleOptions& options, DataType type,
                                     const Descriptors& slices, std::size_t optimizer_count) {
    Arrays arrays(executor());
    Random random(1);
    reference::Parameter twin{.weights = array_of(random.values(size), type),
                              .settings = resolve_settings(find_rule(rule), options),
                              .state_type = options.state};
    const Tensor weights = arrays.add_array(twin.weights);
    const Tensor gradient = arrays.add_array(twin.weights);
    const Arena state(
        executor(), "state",
        std::vector<std::int64_t>(state_names(find_rule(rule), twin.settings).size(), size),
        options.state.value_or(DataType::f32));

    std::vector<std::vector<ParamGroup>> groups(optimizer_count);
    std::vector<std::vector<Tensor>> gradients(optimizer_count);
    for (std::size_t i = 0; i < slices.size(); ++i) {
      ParamGroup group{.params = {slice_of(weights, slices[i])}, .parameters = {slices[i]}};
      for (const Tensor& array : state.tensors())
        group.state.push_back({slice_of(array, slices[i])});
      groups[i % optimizer_count].push_back(group);
      gradients[i % optimizer_count].push_back(slice_of(gradient, slices[i]));
    }
    std::vector<Optimizer> optimizers;
    optimizers.reserve(optimizer_count);
    for (const std::vector<ParamGroup>& own : groups)
      optimizers.emplace_back(executor(512), own, rule, options, StepOptions{.seed = seed});

    for (int step = 0; step < 3; ++step) {
      const Array values = array_of(random.values(size), type);
      executor().upload(gradient.data(), values.bytes.data(), values.bytes.size());
      for (std::size_t i = 0; i < optimizer_count; ++i) optimizers[i].step(gradients[i]);
      take_step(twin, values, {.rule = rule, .gradient_factor = 1, .seed = seed, .tensor = index});
    }
    EXPECT_TRUE(same_array(arrays.stored(weights), twin.weights));
    for (std::size_t i = 0; i < twin.state.size(); ++i)
      EXPECT_TRUE(same_array(arrays.stored(state.tensors()[i]), twin.state[i])) << "state " << i;
    EXPECT_TRUE(arrays.guards_intact());
  }

  /// Encodes and decodes one tensor in `slices`, with error feedback.
  static void expect_encoding_of_whole(const CodecInfo& info, const Encoding& encoding,
                                       const Descriptors& slices, std::int64_t column = 0) {
    Arrays arrays(executor());
    const Values values = Random(2).values(size);
    const Tensor source = arrays.add(values);
    const Tensor result = arrays.add(Values(size));
    std::vector<Tensor> sources;
    std::vector<Tensor> results;
    for (const ParameterInfo& slice : slices) {
      sources.push_back(slice_of(source, slice));
      results.push_back(slice_of(result, slice));
    }
    Codec codec(executor(), info.name, slices, encoding, DataType::f32,
                Columns(slices.size(), column));
    const Arena residual(executor(), "residual", detail::sizes_of(sources));
    const std::span wire(static_cast<std::byte*>(arrays.add(Values(codec.wire_bytes() / 4)).data()),
                         codec.wire_bytes());
    reference::Exchange<float> twin({.codec = std::string(info.name),
                                     .encoding = encoding,
                                     .columns = Columns(index + 1, column)});
    reference::Gradients model(index + 1);
    model[index] = values;
    for (int step = 0; step < 3; ++step) {
      codec.encode(sources, wire, residual.flat(), step);
      codec.decode(wire, results);
      EXPECT_TRUE(same_bits(arrays.read(result), twin.broadcast(model)[index].value_or(Values())))
          << info.name << ", step " << step;
    }
    EXPECT_TRUE(arrays.guards_intact());
  }
};

TEST_P(Slices, AreUpdatedToTheBitsOfTheWhole) {
  using enum DataType;
  const std::pair<const char*, RuleOptions> rules[] = {{"adamw", {.amsgrad = true}},
                                                       {"sgd", {.momentum = 0.9}},
                                                       {"sgd", {}},
                                                       {"adagrad", {}},
                                                       {"lion", {}}};
  const std::pair<DataType, DataType> storages[] = {{bf16, bf16}, {bf16, int8}, {f32, int8},
                                                    {bf16, f32},  {f16, f32},   {f32, f32}};
  Random random(9);
  for (auto [rule, options] : rules) {
    for (const auto& [weights, state] : storages) {
      SCOPED_TRACE(testing::Message()
                   << rule << ' ' << to_string(weights) << ' ' << to_string(state));
      options.state = state;
      const bool has_blocks =
          state == int8 && (std::string_view(rule) != "sgd" || options.momentum);
      for (const auto& [count, optimizers] : {std::pair{1, 1}, {9, 1}, {9, 3}}) {
        expect_update_of_whole(rule, options, weights,
                               random_slices(index, size, count, has_blocks ? 128 : 1, random),
                               optimizers);
      }
    }
  }
}

TEST_P(Slices, OfBf16WeightsMayStartAndEndAnywhereInASpan) {
  Descriptors slices;
  for (std::int64_t offset = 0, length = 1; offset < size; offset += length, length += 2) {
    slices.push_back({.shape = {size},
                      .index = index,
                      .offset = offset,
                      .size = std::min(length, size - offset)});
  }
  expect_update_of_whole("adam", {.state = DataType::bf16}, DataType::bf16, slices, 1);
}

TEST_P(Slices, InOrderAndCutAtBlocksOfTheNormAreClippedLikeTheWhole) {
  constexpr std::int64_t length = 40'000;
  const auto clipped = [](const Descriptors& slices) {
    Arrays arrays(executor());
    const Tensor weights = arrays.add(Random(1).values(length));
    const Tensor gradient = arrays.add(Random(2).values(length));
    ParamGroup group{.parameters = ParameterList(slices).infos()};
    std::vector<Tensor> gradients;
    for (const ParameterInfo& slice : group.parameters) {
      group.params.push_back(slice_of(weights, slice));
      gradients.push_back(slice_of(gradient, slice));
    }
    Optimizer optimizer(executor(), {group}, "sgd", {.lr = 1}, {.clip_norm = 0.5});
    const double norm = optimizer.step(gradients).grad_norm();
    return std::pair(norm, arrays.read(weights));
  };
  const auto [whole_norm, whole] = clipped({{.shape = {length}}});
  const auto [norm, sliced] = clipped({{.shape = {length}, .index = 0, .size = 16'384},
                                       {.shape = {length}, .index = 0, .offset = 16'384}});
  EXPECT_GT(whole_norm, 0.5);
  EXPECT_EQ(norm, whole_norm);
  EXPECT_TRUE(same_bits(sliced, whole));
}

TEST_P(Slices, AreEncodedToTheBitsOfTheWhole) {
  Random random(5);
  for (const CodecInfo& codec : codec_table()) {
    const Encoding encoding = stochastic_encoding(codec);
    expect_encoding_of_whole(
        codec, encoding, random_slices(index, size, 9, slice_alignment(codec, encoding), random));
    if (codec.has_block_length)
      expect_encoding_of_whole(codec, encoding, random_slices(index, size, 4, 1100, random), 1100);
  }
}

INSTANTIATE_TEST_SUITE_P(On, Slices, every_backend(), backend_name);

TEST(Descriptors, HaveTheirDefaultsFilledIn) {
  Values values(20);
  const Optimizer optimizer(
      Executor::host(),
      {ParamGroup{.params = {{values.data(), 3}}},
       ParamGroup{.params = {{&values[3], 6}, {&values[9], 2}, {&values[11], 4}},
                  .parameters = {{.name = "fc.weight", .shape = {2, 3}},
                                 {.name = "fc.bias"},
                                 {.shape = {2, 5}, .index = 9, .offset = 6}}}},
      "sgd");
  EXPECT_THAT(
      optimizer.parameters(),
      ElementsAre(ParameterInfo{"0", {3}, 0, 0, 3}, ParameterInfo{"fc.weight", {2, 3}, 1, 0, 6},
                  ParameterInfo{"fc.bias", {2}, 2, 0, 2}, ParameterInfo{"9", {2, 5}, 9, 6, 4}));
}

TEST(Descriptors, ComeFromEveryKindOfListOfSizes) {
  const auto sizes_in = [](const ParameterList& list) { return list.sizes(); };
  const std::vector<int> narrow{4, 0};
  EXPECT_THAT(sizes_in({}), ElementsAre());
  EXPECT_THAT(sizes_in({4}), ElementsAre(4));
  EXPECT_THAT(sizes_in({4, 0}), ElementsAre(4, 0));
  EXPECT_THAT(sizes_in({narrow.begin(), narrow.end()}), ElementsAre(4, 0));
  EXPECT_THAT(sizes_in({{.shape = {2, 2}}, {.size = 3}}), ElementsAre(4, 3));
}

TEST(DescriptorRefusal, NamesTheCause) {
  const auto refusal = [](const ParameterList& list) {
    return refusal_of([&] { return Codec(Executor::host(), "exact", list); });
  };
  EXPECT_THAT(refusal({{.index = -2}}), HasSubstr("has the index -2"));
  EXPECT_THAT(refusal({{.index = 1LL << 32}}), HasSubstr("has the index 4294967296"));
  EXPECT_THAT(refusal({{.shape = {-2, -3}}}), HasSubstr("negative extent in its shape [-2, -3]"));
  EXPECT_THAT(refusal({{.shape = {1LL << 32, 1LL << 32}, .size = 1}}), HasSubstr("more than 2^44"));
  EXPECT_THAT(refusal({{.name = "w", .shape = {2, 3}, .offset = 4, .size = 3}}),
              HasSubstr("'w' has 3 values at offset 4, but its shape [2, 3] holds 6"));
  EXPECT_THAT(refusal({{.shape = {6}, .offset = -1, .size = 3}}), HasSubstr("at offset -1"));
  EXPECT_THAT(refusal({{.name = "w"}, {.name = "w"}}), HasSubstr("0 and 1 are both named 'w'"));
  EXPECT_THAT(refusal({{.shape = {2, 3}, .size = 2}, {.shape = {6}, .index = 0, .offset = 2}}),
              HasSubstr("index 0 is given to '0' of shape [2, 3] and to '0' of shape [6]"));
  EXPECT_THAT(refusal({{.shape = {9}, .offset = 4}, {.shape = {9}, .index = 0, .size = 5}}),
              HasSubstr("[4, 9) of parameter '0' overlaps the slice [0, 5)"));
}

TEST(DescriptorRefusal, NamesWhatAnOptimizerCannotSlice) {
  Values values(200);
  const auto refusal = [&](const Descriptors& parameters, const char* rule = "adam",
                           const RuleOptions& options = {}) {
    const ParamGroup group{.params = {{values.data(), 200}}, .parameters = parameters};
    return refusal_of([&] { return Optimizer(Executor::host(), {group}, rule, options); });
  };
  EXPECT_THAT(refusal(Descriptors(2)), HasSubstr("2 descriptors for 1 tensors"));
  EXPECT_THAT(refusal({{.shape = {20, 11}}}),
              HasSubstr("tensor 0 has 200 values, but is described as the slice [0, 220)"));
  EXPECT_THAT(refusal({{.shape = {456}, .offset = 256}}, "lamb"),
              AllOf(HasSubstr("'lamb' takes norms of whole tensors"), HasSubstr("all 456 values")));
  for (const std::int64_t offset : {56, 128}) {
    EXPECT_THAT(refusal({{.shape = {456}, .offset = offset, .size = 200}}, "adam",
                        {.state = DataType::int8}),
                AllOf(HasSubstr("a block of 8-bit state"), HasSubstr("a multiple of 128 values")));
  }
}

TEST(DescriptorRefusal, NamesWhatACodecCannotSlice) {
  const auto refusal = [](const char* name, const Columns& columns = {}) {
    return refusal_of([&] {
      return Codec(Executor::host(), name, {{.shape = {30, 100}, .offset = 48}}, {}, DataType::f32,
                   columns);
    });
  };
  EXPECT_THAT(refusal("int8"), AllOf(HasSubstr("a block of the codec int8"), HasSubstr("of 128 ")));
  EXPECT_THAT(refusal("fp8"), AllOf(HasSubstr("a block of the codec fp8"), HasSubstr("of 32 ")));
  EXPECT_THAT(refusal("sign", {100}),
              AllOf(HasSubstr("a column of the codec sign"), HasSubstr("of 100 ")));
}

}  // namespace
}  // namespace fusedstep::test
