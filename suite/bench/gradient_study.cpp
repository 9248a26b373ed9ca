#include <cmath>
#include <cstring>

#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/suite/bench/exchange_op.hpp>
#include <fusedstep/suite/bench/exchange_twin.hpp>
#include <fusedstep/suite/bench/gradient_study.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using Sums = std::vector<double>;

/// Collective. Adds up the ranks' lists.
Sums over_ranks(const Ranks& ranks, const Sums& mine) {
  Sums total(mine.size());
  for (const std::string& message : ranks.gather(detail::serialize(mine))) {
    const auto numbers = detail::deserialize<Sums>(message);
    for (std::size_t i = 0; i < total.size(); ++i) total[i] += numbers[i];
  }
  return total;
}

/// Collective. Returns each tensor's sum of squared residuals, in the units of a worker's gradient.
Sums residual_squares(const Job& job, const Collective& collective, std::size_t tensors) {
  Sums squares(tensors);
  job.ranks().run_or_fail_all([&] {
    for (const ResidualPart& part : collective.save_residuals().parts) {
      for (std::size_t at = 0; at < part.bytes.size(); at += sizeof(float)) {
        float value = 0;
        std::memcpy(&value, &part.bytes[at], sizeof(value));
        squares[part.tensor] += static_cast<double>(value) * static_cast<double>(value);
      }
    }
  });
  return over_ranks(job.ranks(), squares);
}

/// Returns three sums of squares over a slice: of the result's error, of the exact mean, and of all
/// workers' gradients.
Sums measure(const GradientFiles& files, int step, const Slice& slice,
             const reference::Values& result) {
  Sums mean(slice.count);
  double gradients = 0;
  reference::Values values(slice.count);
  for (int worker = 0; worker < files.workers(); ++worker) {
    files.read(step, worker, slice.tensor, slice.offset, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      mean[i] += static_cast<double>(values[i]);
      gradients += static_cast<double>(values[i]) * static_cast<double>(values[i]);
    }
  }
  SquaredError squared_error;
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const double wanted = mean[i] / files.workers();
    const double error = static_cast<double>(result[i]) - wanted;
    squared_error += {error * error, wanted * wanted};
  }
  return {squared_error.error, squared_error.exact, gradients};
}

/// The sums of one tensor, or of all tensors together.
struct StudySums {
  SquaredError squared_error = {};
  double gradients = 0;  ///< The sum of squares over all steps and workers.
  Sums residuals;        ///< The sum of squares after each step.

  double growth() const { return SquaredError{residuals.back(), residuals.front()}.relative(); }

  /// Returns the residuals' norm after each step, divided by that of an average step's gradients.
  json::array residual_norms() const {
    json::array norms;
    for (const double squares : residuals)
      norms.push_back(
          SquaredError{squares, gradients / static_cast<double>(residuals.size())}.relative());
    return norms;
  }
};

}  // namespace

void study_gradients(const Job& job, const WorkloadConfig& config, const SourceGradients& sources,
                     results::CaseResult& result) {
  const GradientFiles& files = *config.gradients;
  const std::vector<ModelTensor>& tensors = config.model->tensors;
  std::vector<StudySums> records(tensors.size(), {.residuals = Sums(files.steps())});
  StudySums whole{.residuals = Sums(files.steps())};
  const Arena means = allocate_result(job, config);
  const std::unique_ptr<ExchangeOp> all_reduce =
      make_exchange_op(job, config.exchange.value(), sources.arenas(), means);
  for (int step = 0; step < files.steps(); ++step) {
    sources.load(step);
    all_reduce->run();
    const Sums residuals = residual_squares(job, *all_reduce->collective(), tensors.size());
    const Sums sums = over_ranks(
        job.ranks(), sum_over_slices(job, means.tensors(), 3,
                                     [&](const Slice& slice, const reference::Values& values) {
                                       return measure(files, step, slice, values);
                                     }));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      for (StudySums* record : {&records[i], &whole}) {
        record->squared_error += {sums[3 * i], sums[3 * i + 1]};
        record->gradients += sums[3 * i + 2];
        record->residuals[step] += residuals[i];
      }
    }
  }

  result.metrics["error"] = {whole.squared_error.relative(), "1", "lower"};
  result.metrics["residual_growth"] = {whole.growth(), "1", "lower"};
  result.details["residual_norms"] = whole.residual_norms();
  json::array listed;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    listed.push_back({{"name", tensors[i].name},
                      {"values", size_of(tensors[i].shape)},
                      {"error", records[i].squared_error.relative()},
                      {"residual_growth", records[i].growth()}});
  }
  result.details["tensors"] = std::move(listed);
}

}  // namespace fusedstep::suite
