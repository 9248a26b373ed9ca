#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>

#include <gmock/gmock.h>

#include <fusedstep/ctest/support/backends.hpp>
#include <fusedstep/ctest/support/encodings.hpp>
#include <fusedstep/ctest/support/refusal.hpp>
#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/reference/comm/exchange.hpp>

namespace fusedstep::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using Bytes = std::vector<std::uint8_t>;
using Sizes = std::vector<std::int64_t>;

struct SmallFloat {
  const char* codec;
  int bits;
  std::uint64_t all_codes, near_ties;
};
#include <fusedstep/ctest/kernels/small_floats.inc>

std::uint64_t checksum(const Values& values) {
  std::uint64_t sum = 0xcbf29ce484222325;
  for (const float x : values)
    sum = (sum ^ (std::isnan(x) ? 0x7fc00000 : std::bit_cast<std::uint32_t>(x))) * 0x100000001b3;
  return sum;
}

std::span<std::byte> bytes_of(const Tensor& tensor) {
  return {static_cast<std::byte*>(tensor.data()), static_cast<std::size_t>(tensor.bytes())};
}

class Codecs : public OnEveryBackend {
 protected:
  static Bytes encoded(const char* name, const Values& values, const Encoding& encoding = {}) {
    Arrays arrays(executor());
    Codec codec(executor(), name, {std::ssize(values)}, encoding);
    const Tensor wire = arrays.add(Values(codec.wire_bytes() / 4));
    codec.encode(std::vector{arrays.add(values)}, bytes_of(wire));
    return arrays.stored(wire).words<std::uint8_t>();
  }

  static Values decoded(const char* name, Bytes wire, std::int64_t count) {
    Arrays arrays(executor());
    wire.resize((wire.size() + 3) / 4 * 4);
    const Tensor bytes = arrays.add_array(
        {DataType::f32, std::ssize(wire) / 4, Array::of_words(DataType::f32, wire).bytes});
    const Tensor result = arrays.add(Values(count));
    Codec(executor(), name, {count}).decode(bytes_of(bytes), {&result, 1});
    return arrays.read(result);
  }

  static Values round_trip(const char* name, const Values& values) {
    return decoded(name, encoded(name, values), std::ssize(values));
  }

  /// Compares three steps with the reference, on unaligned tensors between guard values.
  template <class Real>
  static void compare_with_twin(const CodecInfo& info, const Encoding& encoding, bool residuals,
                                const reference::GradientsOf<Real>& tensors,
                                const Columns& columns = {}) {
    Arrays arrays(executor());
    std::vector<Tensor> sources;
    std::vector<Tensor> results;
    for (const auto& values : tensors) {
      sources.push_back(
          arrays.add_array(array_of(*values, type_of<Real>), std::ssize(sources) % 8));
      results.push_back(
          arrays.add_array(array_of(*values, type_of<Real>), std::ssize(sources) % 3));
    }
    const Sizes sizes = detail::sizes_of(sources);
    Codec codec(executor(), info.name, sizes, encoding, type_of<Real>, columns);
    const Tensor wire = arrays.add_as(type_of<Real>, Values(codec.wire_bytes() / sizeof(Real)), 1);
    const Arena residual(executor(), "residual", sizes, type_of<Real>);
    reference::Exchange<Real> twin({.codec = std::string(info.name),
                                    .encoding = encoding,
                                    .residuals = residuals,
                                    .columns = columns});
    for (int step = 0; step < 3; ++step) {
      codec.encode(sources, bytes_of(wire), residuals ? residual.flat() : Tensor(), step);
      codec.decode(bytes_of(wire), results);
      const auto expected = twin.broadcast(tensors);
      for (std::size_t i = 0; i < sizes.size(); ++i) {
        ASSERT_TRUE(same_array(arrays.stored(results[i]), array_of(*expected[i], type_of<Real>)))
            << info.name << ", block " << encoding.block << ", step " << step << ", tensor " << i;
      }
    }
    EXPECT_TRUE(arrays.guards_intact());
  }

  template <class Real>
  static void compare_on_random_values() {
    Random random(4);
    for (const CodecInfo& codec : codec_table()) {
      for (int trial = 0; trial < (codec.has_block_length ? 24 : 4); ++trial) {
        reference::GradientsOf<Real> tensors;
        for (const std::int64_t size : {1, 0, 31, 32, 33, 127, 129, 1023, 1025, 6001})
          tensors.emplace_back(random_reals<Real>(size, random));
        const Columns columns = random_columns(codec, tensors.size(), random);
        compare_with_twin(codec, random_encoding(codec, random), trial % 4 != 0, tensors, columns);
      }
    }
  }

  /// Compares a tensor for every third power of two, and some tensors with values that are not
  /// finite.
  template <class Real>
  static void compare_on_all_magnitudes() {
    using Limits = std::numeric_limits<Real>;
    Random random(5);
    reference::GradientsOf<Real> tensors;
    for (int exponent = Limits::min_exponent - 30; exponent < Limits::max_exponent; exponent += 3) {
      std::vector<Real> values(40);
      for (Real& x : values)
        x = std::ldexp(static_cast<Real>(random.below(2001) - 1000) / 1000, exponent);
      tensors.emplace_back(values);
    }
    for (const Real odd :
         {Limits::max(), Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), -Real{0}}) {
      tensors.emplace_back(std::vector<Real>(70, odd == 0 ? odd : 1));
      tensors.back()->at(35) = odd;
    }
    for (const CodecInfo& codec : codec_table()) {
      for (const bool residuals : {false, true}) compare_with_twin(codec, {}, residuals, tensors);
    }
    compare_with_twin(find_codec("sign"), {.sign_mode = SignMode::deviation}, true, tensors);
    compare_with_twin(find_codec("int4"), {.rounding = Rounding::stochastic}, true, tensors);
  }

  /// Returns the values of all codes, in their order, at a scale of 1.
  static Values all_values(const SmallFloat& type) {
    const int count = 1 << type.bits;
    Bytes wire;
    for (int code = 0; code < count; ++code) {
      if (type.bits < 16 && code % 32 == 0) wire.push_back(127);
      wire.push_back(static_cast<std::uint8_t>(code));
      if (type.bits == 16) wire.push_back(static_cast<std::uint8_t>(code >> 8));
    }
    return decoded(type.codec, wire, count);
  }
};

TEST_P(Codecs, MatchTheReferenceWithAnySettings) {
  compare_on_random_values<float>();
  compare_on_random_values<double>();
}

TEST_P(Codecs, MatchTheReferenceAtAllMagnitudes) {
  compare_on_all_magnitudes<float>();
  compare_on_all_magnitudes<double>();
}

// Whole pieces with the default settings have their own copy of some encoders.
TEST_P(Codecs, MatchTheReferenceOnFullPiecesOfExtremeValues) {
  Random random(6);
  Values values;
  const auto add_piece = [&](int exponent) {
    for (int i = 0; i < 1024; ++i)
      values.push_back(std::ldexp(static_cast<float>(random.below(2001) - 1000) / 1000, exponent));
  };
  for (const int exponent : {-200, -140, -126, -123, -119, -118, -117, 0, 117, 127})
    add_piece(exponent);
  for (const float odd : {FLT_MAX, INFINITY, -INFINITY, NAN, -0.0F}) {
    add_piece(0);
    values[values.size() - 300] = odd;
  }
  for (const CodecInfo& codec : codec_table()) compare_with_twin<float>(codec, {}, true, {values});
}

TEST_P(Codecs, DecodeEveryCodeAsMlDtypesDoes) {
  for (const SmallFloat& type : small_floats)
    EXPECT_EQ(checksum(all_values(type)), type.all_codes) << type.codec;
  Values scales;
  for (int exponent = 0; exponent < 256; ++exponent) {
    Bytes wire(33, 0x38);  // The code of 1.
    wire[0] = static_cast<std::uint8_t>(exponent);
    scales.push_back(decoded("fp8", wire, 1)[0]);
  }
  EXPECT_EQ(checksum(scales), all_scales);
}

TEST_P(Codecs, RoundAtEveryTieAsMlDtypesDoes) {
  for (const SmallFloat& type : small_floats) {
    Values sizes = all_values(type);
    std::erase_if(sizes, [](float x) { return !std::isfinite(x) || std::signbit(x); });
    Values probes;  // Each is followed by the largest value, which makes its block's scale 1.
    for (std::size_t i = 1; i < sizes.size(); ++i) {
      const auto tie = static_cast<float>(
          (static_cast<double>(sizes[i - 1]) + static_cast<double>(sizes[i])) / 2);
      for (const float x : {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, INFINITY), -tie})
        probes.insert(probes.end(), {x, sizes.back()});
    }
    const Values found = round_trip(type.codec, probes);
    Values rounded;
    for (std::size_t i = 0; i < found.size(); i += 2) rounded.push_back(found[i]);
    EXPECT_EQ(checksum(rounded), type.near_ties) << type.codec;
    EXPECT_TRUE(
        same_bits(found, *reference::Exchange<float>({.codec = type.codec, .residuals = false})
                              .broadcast({probes})[0]));
  }
}

TEST_P(Codecs, SaturateWithinABlocksScale) {
  EXPECT_THAT(round_trip("fp8", {466, -500}), ElementsAre(448, -448));
  EXPECT_THAT(round_trip("mxfp4", {7.9F}), ElementsAre(6));
}

TEST_P(Codecs, NeverCutAValueThatIsBeyondTheirRange) {
  const auto nan = testing::IsNan();
  EXPECT_THAT(round_trip("f16", {1e5F, -65520, 65519.99F}), ElementsAre(nan, nan, 65504));
  EXPECT_THAT(round_trip("bf16", {FLT_MAX, 0x1.fefffep127F}), ElementsAre(nan, 0x1.fep127F));
}

TEST_P(Codecs, KeepZerosAndSubnormalsFiniteAndHideNoInfinity) {
  for (const CodecInfo& codec : codec_table()) {
    const std::string name(codec.name);
    EXPECT_THAT(round_trip(name.c_str(), Values(1024)), Each(0.0F)) << name;
    EXPECT_THAT(round_trip(name.c_str(), Values(1024, 1e-40F)),
                Each(testing::FloatNear(1e-40F, 1.1e-40F)))
        << name;
    EXPECT_FALSE(std::isfinite(round_trip(name.c_str(), {1, INFINITY})[1])) << name;
  }
}

TEST_P(Codecs, WriteTheDocumentedBytes) {
  const auto padded = [](Bytes start, std::size_t size) { return start.resize(size), start; };
  EXPECT_THAT(encoded("exact", {1}), ElementsAre(0, 0, 0x80, 0x3f));
  EXPECT_THAT(encoded("sign", {1, 3, -2, -6}),
              ElementsAre(0, 0, 0, 0x40, 0, 0, 0x80, 0xc0, 3, 0, 0, 0));
  EXPECT_THAT(encoded("sign", {1, 3, 5, 7}, {.sign_mode = SignMode::deviation}),
              ElementsAre(0, 0, 0xc0, 0x40, 0, 0, 0, 0x40, 12, 0, 0, 0));
  EXPECT_THAT(encoded("int8", {127, -1, 2.5F}),
              ElementsAreArray(padded({0, 0, 0x80, 0x3f, 127, 0xff, 2}, 36)));
  EXPECT_THAT(encoded("bf16", {1, -2}), ElementsAreArray(padded({0x80, 0x3f, 0, 0xc0}, 64)));
  EXPECT_THAT(encoded("f16", {1, -2}), ElementsAreArray(padded({0, 0x3c, 0, 0xc0}, 64)));
  EXPECT_THAT(encoded("fp8", {896, -2}), ElementsAreArray(padded({128, 0x7e, 0xb8}, 36)));
  Values nibbles(17);
  nibbles[0] = 6;
  nibbles[16] = -3;
  EXPECT_THAT(encoded("mxfp4", nibbles), ElementsAreArray(padded({127, 0xd7}, 20)));
  nibbles[1] = -7;
  Bytes int4 = encoded("int4", nibbles);
  EXPECT_THAT(Bytes(int4.begin() + 4, int4.end()), ElementsAreArray(padded({0xd6, 0x09}, 16)));
}

TEST_P(Codecs, RoundStochasticallyWithoutBias) {
  Values values(65'536, 0.3F);
  for (std::size_t i = 0; i < values.size(); i += 128) values[i] = 7;
  const Bytes wire = encoded("int4", values, {.rounding = Rounding::stochastic});
  const Values found = decoded("int4", wire, std::ssize(values));
  EXPECT_NEAR(std::accumulate(found.begin(), found.end(), 0.0) / 512, 7 + 127 * 0.3, 1);
  EXPECT_NE(wire, encoded("int4", values, {.rounding = Rounding::stochastic, .seed = 1}));
}

TEST_P(Codecs, TakeAndGive16BitTensors) {
  const Values values = Random(9).values(1100);
  for (const CodecInfo& info : codec_table()) {
    const std::string name(info.name);
    for (const auto& [option, type] : {std::pair{DataType::bf16, DataType::bf16},
                                       {DataType::f16, DataType::f16},
                                       {DataType::f32, DataType::f16}}) {
      Arrays arrays(executor());
      Codec codec(executor(), name, {std::ssize(values)}, {}, option);
      const Tensor source = arrays.add_as(type, values, 1);
      const Tensor result = arrays.add_as(type, Values(values.size()), 3);
      const Tensor wire = arrays.add(Values(codec.wire_bytes() / 4));
      codec.encode({&source, 1}, bytes_of(wire));
      codec.decode(bytes_of(wire), {&result, 1});
      EXPECT_TRUE(same_array(arrays.stored(result),
                             array_of(round_trip(name.c_str(), arrays.read(source)), type)))
          << name;
      EXPECT_TRUE(arrays.guards_intact());
    }
  }
}

TEST(CodecRefusal, NamesTheCause) {
  const auto refusal = [](const char* name, const Encoding& encoding,
                          DataType type = DataType::f32) {
    return refusal_of([&] { return Codec(Executor::host(), name, {4}, encoding, type); });
  };
  EXPECT_THAT(refusal("fp8", {.block = 64}), HasSubstr("blocks of the codec fp8 cannot be set"));
  EXPECT_THAT(refusal("sign", {.block = -1}), HasSubstr("a block of -1 values"));
  EXPECT_THAT(
      refusal_of([] { return Codec(Executor::host(), "sign", {4}, {}, DataType::f32, {2, 2}); }),
      HasSubstr("2 column lengths for 1 tensors"));
  EXPECT_THAT(refusal("sign", {.rounding = Rounding::stochastic}),
              HasSubstr("no stochastic rounding"));
  EXPECT_THAT(refusal("sign", {}, DataType::int8), HasSubstr("or f16 values, not int8"));
  Values values(4);
  const Tensor tensor(values.data(), 4);
  Codec codec(Executor::host(), "int8", {4});
  EXPECT_THAT(refusal_of([&] { codec.encode({&tensor, 1}, bytes_of(tensor)); }),
              HasSubstr("16 bytes; it needs 36"));
}

INSTANTIATE_TEST_SUITE_P(On, Codecs, every_backend(), backend_name);

}  // namespace
}  // namespace fusedstep::test
