#include <array>

#include <fmt/core.h>

#include <fusedstep/suite/models/presets.hpp>

namespace fusedstep::suite {
namespace {

using Size = std::int64_t;

struct ModelBuilder {
  std::vector<ModelTensor> tensors;

  void weight(const std::string& name, const Shape& shape) {
    tensors.push_back({name + ".weight", shape});
  }

  void with_bias(const std::string& name, const Shape& shape, Size outputs) {
    weight(name, shape);
    tensors.push_back({name + ".bias", {outputs}});
  }

  void norm(const std::string& name, Size width) { with_bias(name, {width}, width); }
  void linear(const std::string& name, Size in, Size out) { with_bias(name, {out, in}, out); }

  /// A convolution without bias, and the batch norm after it.
  void conv(const std::string& name, const std::string& norm_name, Size in, Size out, Size kernel) {
    weight(name, {out, in, kernel, kernel});
    norm(norm_name, out);
  }
};

std::vector<ModelTensor> gpt2() {
  constexpr Size width = 768;
  ModelBuilder model;
  const auto project = [&](const std::string& name, Size in, Size out) {
    model.with_bias(name, {in, out}, out);
  };
  model.weight("wte", {50257, width});
  model.weight("wpe", {1024, width});
  for (int layer = 0; layer < 12; ++layer) {
    const std::string at = fmt::format("h.{}.", layer);
    model.norm(at + "ln_1", width);
    project(at + "attn.c_attn", width, 3 * width);
    project(at + "attn.c_proj", width, width);
    model.norm(at + "ln_2", width);
    project(at + "mlp.c_fc", width, 4 * width);
    project(at + "mlp.c_proj", 4 * width, width);
  }
  model.norm("ln_f", width);
  return model.tensors;
}

std::vector<ModelTensor> bert_base() {
  constexpr Size width = 768;
  ModelBuilder model;
  model.weight("embeddings.word_embeddings", {30522, width});
  model.weight("embeddings.position_embeddings", {512, width});
  model.weight("embeddings.token_type_embeddings", {2, width});
  model.norm("embeddings.LayerNorm", width);
  for (int layer = 0; layer < 12; ++layer) {
    const std::string at = fmt::format("encoder.layer.{}.", layer);
    for (const char* part : {"self.query", "self.key", "self.value", "output.dense"}) {
      model.linear(at + "attention." + part, width, width);
    }
    model.norm(at + "attention.output.LayerNorm", width);
    model.linear(at + "intermediate.dense", width, 4 * width);
    model.linear(at + "output.dense", 4 * width, width);
    model.norm(at + "output.LayerNorm", width);
  }
  model.linear("pooler.dense", width, width);
  return model.tensors;
}

std::vector<ModelTensor> resnet50() {
  constexpr std::array blocks_in_stage{3, 4, 6, 3};
  ModelBuilder model;
  Size in = 64;
  model.conv("conv1", "bn1", 3, in, 7);
  for (int stage = 0; stage < 4; ++stage) {
    const Size narrow = 64 << stage;
    for (int block = 0; block < blocks_in_stage[stage]; ++block) {
      const std::string at = fmt::format("layer{}.{}.", stage + 1, block);
      model.conv(at + "conv1", at + "bn1", in, narrow, 1);
      model.conv(at + "conv2", at + "bn2", narrow, narrow, 3);
      model.conv(at + "conv3", at + "bn3", narrow, 4 * narrow, 1);
      if (block == 0) model.conv(at + "downsample.0", at + "downsample.1", in, 4 * narrow, 1);
      in = 4 * narrow;
    }
  }
  model.linear("fc", in, 1000);
  return model.tensors;
}

std::vector<ModelTensor> mobilenet_v2() {
  constexpr std::array outputs{16, 24, 24, 32, 32,  32,  64,  64, 64,
                               64, 96, 96, 96, 160, 160, 160, 320};
  ModelBuilder model;
  const auto unit = [&](const std::string& name, Size in, Size out, Size kernel) {
    model.conv(name + ".0", name + ".1", in, out, kernel);
  };
  Size in = 32;
  unit("features.0", 3, in, 3);
  for (std::size_t block = 0; block < outputs.size(); ++block) {
    const auto part = [&](int index) {
      return fmt::format("features.{}.conv.{}", block + 1, index);
    };
    const Size wide = block == 0 ? in : 6 * in;
    int next = 0;
    if (block > 0) unit(part(next++), in, wide, 1);
    unit(part(next++), 1, wide, 3);
    model.conv(part(next), part(next + 1), wide, outputs[block], 1);
    in = outputs[block];
  }
  unit("features.18", in, 1280, 1);
  model.linear("classifier.1", 1280, 1000);
  return model.tensors;
}

}  // namespace

std::span<const Preset> presets() {
  static constexpr std::array<Preset, 4> all{{{"gpt2", gpt2},
                                              {"bert_base", bert_base},
                                              {"resnet50", resnet50},
                                              {"mobilenet_v2", mobilenet_v2}}};
  return all;
}

}  // namespace fusedstep::suite
