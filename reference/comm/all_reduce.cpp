#include <bit>

#include <fusedstep/reference/codec/sign.hpp>
#include <fusedstep/reference/comm/all_reduce.hpp>

namespace fusedstep::reference {

AllReduce::AllReduce(std::string_view codec, bool mean, bool guard) : mean_(mean), guard_(guard) {
  static const std::map<std::string_view, Values (*)(const Values&)> codecs{{"exact", nullptr},
                                                                            {"sign", through_sign}};
  through_codec_ = codecs.at(codec);
}

std::optional<Gradients> AllReduce::run(std::vector<Worker> workers) {
  std::int64_t samples = 0;
  std::map<std::size_t, std::size_t> sizes;  // Of the tensors that take part.
  Gradients results(workers.front().gradients.size());
  for (Worker& worker : workers) {
    for (std::size_t tensor = 0; tensor < results.size(); ++tensor) {
      std::optional<Values>& gradient = worker.gradients[tensor];
      if (gradient) sizes[tensor] = gradient->size();
      if (worker.samples == 0) gradient.reset();
    }
    if (guard_ && !all_within(worker.gradients, 0x1p100F)) return std::nullopt;
    samples += worker.samples;
  }
  if (samples == 0 && (mean_ || guard_)) return std::nullopt;

  for (const auto& [tensor, size] : sizes) {
    Values total = sum(workers, tensor, size, 0, workers.size());
    if (mean_) {
      for (float& x : total) x = x / static_cast<float>(samples);
    }
    results[tensor] = send(owner, tensor, std::move(total));
  }
  return results;
}

void AllReduce::rescale_residuals(double factor) {
  for (auto& [place, residual] : residuals_) {
    for (float& x : residual) x = without_subnormal(x * static_cast<float>(factor));
  }
}

/// The left half of the tree takes the largest power of two that leaves some for the right.
Values AllReduce::sum(const std::vector<Worker>& workers, std::size_t tensor, std::size_t size,
                      std::size_t begin, std::size_t end) {
  if (end - begin == 1) {
    return send(begin, tensor, workers[begin].gradients[tensor].value_or(Values(size)));
  }
  const std::size_t middle = begin + std::bit_floor(end - begin - 1);
  Values left = sum(workers, tensor, size, begin, middle);
  const Values right = sum(workers, tensor, size, middle, end);
  for (std::size_t i = 0; i < size; ++i) left[i] = left[i] + right[i];
  return left;
}

Values AllReduce::send(std::size_t sender, std::size_t tensor, Values values) {
  if (through_codec_ == nullptr) return values;
  Values& residual = residuals_[{sender, tensor}];
  residual.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = values[i] + residual[i];
  Values decoded = through_codec_(values);
  for (std::size_t i = 0; i < values.size(); ++i) {
    residual[i] = without_subnormal(values[i] - decoded[i]);
  }
  return decoded;
}

}  // namespace fusedstep::reference
