#include <algorithm>
#include <memory>

#include <fmt/ranges.h>

#include <fusedstep/suite/models/model_digest.hpp>
#include <fusedstep/suite/text_digest.hpp>

namespace fusedstep::suite {

std::string digest_of_weights(const Model& model) {
  std::vector<float> slice(1 << 16);
  std::string digest;
  for (std::size_t tensor = 0; tensor < model.tensors.size(); ++tensor) {
    const auto& [name, shape] = model.tensors[tensor];
    digest = digest_of(fmt::format("{} {} {}", digest, name, fmt::join(shape, ",")));
    const std::int64_t size = size_of(shape);
    for (std::int64_t offset = 0; offset < size; offset += std::ssize(slice)) {
      const std::span<float> values(slice.data(), std::min(std::ssize(slice), size - offset));
      model.read_weights(tensor, offset, values);
      digest += digest_of({reinterpret_cast<const char*>(values.data()), values.size_bytes()});
      digest = digest_of(digest);
    }
  }
  return digest;
}

std::function<std::string()> memoized(std::function<std::string()> compute) {
  return [compute = std::move(compute), text = std::make_shared<std::string>()] {
    if (text->empty()) *text = compute();
    return *text;
  };
}

}  // namespace fusedstep::suite
