#include <cmath>
#include <cstring>

#include <fusedstep/suite/bench/exchange_twin.hpp>
#include <fusedstep/suite/bench/gradient_study.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using Sums = std::vector<double>;

/// Collective. Adds up the ranks' lists.
Sums over_ranks(const Ranks& ranks, const Sums& mine) {
  Sums total(mine.size());
  for (const std::string& theirs :
       ranks.gather({reinterpret_cast<const char*>(mine.data()), mine.size() * sizeof(double)})) {
    Sums numbers(mine.size());
    theirs.copy(reinterpret_cast<char*>(numbers.data()), theirs.size());
    for (std::size_t i = 0; i < total.size(); ++i) total[i] += numbers[i];
  }
  return total;
}

/// By tensor: the squares of all residuals, in the units of a worker's gradient.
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

/// Of one slice: the result's squared error, the exact mean's squares, and those of all gradients.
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
  Deviation deviation;
  for (std::size_t i = 0; i < mean.size(); ++i) {
    const double wanted = mean[i] / files.workers();
    const double error = static_cast<double>(result[i]) - wanted;
    deviation += {error * error, wanted * wanted};
  }
  return {deviation.error, deviation.exact, gradients};
}

/// One tensor, or all together.
struct Record {
  Deviation deviation = {};
  double gradients = 0;  ///< Squares, over all steps and workers.
  Sums residuals;        ///< Squares, after each step.

  double growth() const { return Deviation{residuals.back(), residuals.front()}.relative(); }

  /// The residuals' norm after each step, over that of a mean step's gradients.
  json::array residual_norms() const {
    json::array norms;
    for (const double squares : residuals)
      norms.push_back(
          Deviation{squares, gradients / static_cast<double>(residuals.size())}.relative());
    return norms;
  }
};

}  // namespace

void study_gradients(const Job& job, const StepRecipe& recipe, ExchangePart& exchange,
                     const std::function<void(int step)>& load, results::CaseResult& result) {
  const GradientFiles& files = *recipe.gradients;
  const std::vector<ModelTensor>& tensors = recipe.model->tensors;
  std::vector<Record> records(tensors.size(), {.residuals = Sums(files.steps())});
  Record whole{.residuals = Sums(files.steps())};
  exchange.restart();
  for (int step = 0; step < files.steps(); ++step) {
    load(step);
    exchange.carrier().run();
    const Sums residuals = residual_squares(job, *exchange.carrier().collective(), tensors.size());
    const Sums sums = over_ranks(
        job.ranks(), sum_over_slices(job, exchange.result().tensors(), 3,
                                     [&](const Slice& slice, const reference::Values& values) {
                                       return measure(files, step, slice, values);
                                     }));
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      for (Record* record : {&records[i], &whole}) {
        record->deviation += {sums[3 * i], sums[3 * i + 1]};
        record->gradients += sums[3 * i + 2];
        record->residuals[step] += residuals[i];
      }
    }
  }

  result.metrics["error"] = {whole.deviation.relative(), "1", "lower"};
  result.metrics["residual_growth"] = {whole.growth(), "1", "lower"};
  result.details["residual_norms"] = whole.residual_norms();
  json::array listed;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    listed.push_back({{"name", tensors[i].name},
                      {"values", size_of(tensors[i].shape)},
                      {"error", records[i].deviation.relative()},
                      {"residual_growth", records[i].growth()}});
  }
  result.details["tensors"] = std::move(listed);
}

}  // namespace fusedstep::suite
