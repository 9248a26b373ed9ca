#include <algorithm>
#include <bit>
#include <cstdint>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/train/weights_file.hpp>

namespace fusedstep::suite {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::string_view metadata_key = "__metadata__";

const char* safetensors_type(DataType type) {
  if (type == DataType::f32) return "F32";
  if (type == DataType::bf16) return "BF16";
  if (type == DataType::f16) return "F16";
  throw std::logic_error(fmt::format("weights of {} cannot be saved", to_string(type)));
}

/// Returns the tensors in the order of their values in the file. Those of fp32 come first, so that
/// every tensor is aligned, which PyTorch needs to map it.
std::vector<const SavedTensor*> in_file_order(const std::vector<SavedTensor>& tensors) {
  std::vector<const SavedTensor*> order;
  order.reserve(tensors.size());
  for (const bool is_wide : {true, false}) {
    for (const SavedTensor& tensor : tensors) {
      if ((tensor.values.type() == DataType::f32) == is_wide) order.push_back(&tensor);
    }
  }
  return order;
}

/// Returns the length of the JSON header, and then that header, padded to a multiple of 8 bytes.
std::string safetensors_header(const SavedWeights& weights,
                               const std::vector<const SavedTensor*>& order) {
  // The schema comes first, since a later `--save-weights` knows the file by its start.
  boost::json::object metadata{{"schema", "fusedstep-weights/1"}, {"format", "pt"}};
  for (const auto& [name, text] : weights.metadata) metadata[name] = text;
  boost::json::object header;
  header[metadata_key] = std::move(metadata);
  std::int64_t offset = 0;
  for (const SavedTensor* tensor : order) {
    const std::int64_t end = offset + tensor->values.bytes();
    header[tensor->name] = {
        {"dtype", safetensors_type(tensor->values.type())},
        {"shape", boost::json::array(tensor->shape.begin(), tensor->shape.end())},
        {"data_offsets", {offset, end}}};
    offset = end;
  }
  std::string text = boost::json::serialize(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text;
}

}  // namespace

std::vector<SavedTensor> named_tensors(const Model& model, std::span<const Tensor> weights) {
  const std::vector<ParameterInfo> parameters = model.parameters();
  std::vector<SavedTensor> tensors;
  tensors.reserve(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    std::string name = parameters[i].name;
    if (name == metadata_key) name += fmt::format("#{}", i);
    tensors.push_back({.name = name, .shape = model.tensors[i].shape, .values = weights[i]});
  }
  return tensors;
}

void write_weights(const std::string& path, const Executor& executor, const SavedWeights& weights) {
  constexpr std::size_t piece_bytes = 1 << 22;
  const std::vector<const SavedTensor*> order = in_file_order(weights.tensors);
  results::OutputFile(path, /*keep_earlier=*/false).write_in_pieces([&](const auto& append) {
    append(safetensors_header(weights, order));
    std::string piece;
    for (const SavedTensor* tensor : order) {
      const auto* const values = static_cast<const std::byte*>(tensor->values.data());
      const auto bytes = static_cast<std::size_t>(tensor->values.bytes());
      for (std::size_t done = 0; done < bytes; done += piece.size()) {
        piece.resize(std::min(piece_bytes, bytes - done));
        executor.download(piece.data(), values + done, piece.size());
        append(piece);
      }
    }
  });
}

}  // namespace fusedstep::suite
