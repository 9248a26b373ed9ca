#pragma once

#include <cstring>
#include <istream>
#include <sstream>
#include <string>
#include <vector>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/optim/optimizer.hpp>

// Takes fuzzed state and residuals past their checksum, into objects that fit the files in
// ctest/release/version_1/.
namespace fusedstep::test {

/// Serves bytes as they are, but in place of the last eight, the checksum of the fields that were
/// read before them. Without this, the checksum would refuse every mutation.
class ResealedBytes final : public std::stringbuf {
 public:
  explicit ResealedBytes(const std::string& bytes)
      : std::stringbuf(bytes, std::ios::in), first_field_(bytes.find('\n') + 1) {}

 private:
  std::streamsize xsgetn(char* to, std::streamsize count) override {
    const bool is_field = static_cast<std::size_t>(gptr() - eback()) >= first_field_;
    const std::streamsize given = std::stringbuf::xsgetn(to, count);
    const std::uint64_t sum = checksum_.value();
    if (given == sizeof sum && gptr() == egptr()) std::memcpy(to, &sum, sizeof sum);
    if (is_field) checksum_.add(std::as_bytes(std::span(to, given)));
    return given;
  }

  std::size_t first_field_;
  detail::Checksum checksum_;
};

inline void load_state_and_step(const std::string& bytes) {
  ResealedBytes resealed(bytes);
  std::istream stream(&resealed);
  const SavedState state = read_state(stream);
  std::vector<float> weights(137);
  const std::vector<float> gradients(137, 1);
  const std::vector<ParamGroup> groups{
      {.params = {{weights.data(), 130}}, .options = {.state = DataType::int8}},
      {.params = {{&weights[130], 7}}}};
  Optimizer optimizer(Executor::host(), groups, "adamw", {}, {.dynamic_scale = DynamicScale{}});
  optimizer.load(state);
  optimizer.step({{gradients.data(), 130}, {&gradients[130], 7}});
}

inline void load_residuals_and_sum(const std::string& bytes) {
  ResealedBytes resealed(bytes);
  std::istream stream(&resealed);
  const Residuals residuals = read_residuals(stream);
  AllReduce all_reduce(Executor::host(), single_process_transport(), {300, 7},
                       {.codec = "sign", .workers = 2});
  all_reduce.load_residuals(residuals);
  std::vector<float> values(307, 1);
  const std::vector<Tensor> tensors{{values.data(), 300}, {&values[300], 7}};
  all_reduce.run(std::vector(2, Contribution{tensors}), tensors);
}

}  // namespace fusedstep::test
