#include <algorithm>
#include <span>

#include <fusedstep/suite/train/curves.hpp>

namespace fusedstep::suite {
namespace {

/// Appends each value of a point to the array of the same name.
void append(boost::json::object& curves, const boost::json::object& point) {
  for (const auto& member : point)
    curves.emplace(member.key(), boost::json::array())
        .first->value()
        .as_array()
        .push_back(member.value());
}

std::vector<double> row_of(const results::Node& row, std::size_t length) {
  std::vector<double> numbers = row.numbers();
  if (numbers.size() != length) row.fail("expected " + std::to_string(length) + " numbers");
  return numbers;
}

}  // namespace

void StepTotals::add(const StepTotals& later) {
  last_step = later.last_step;
  lr = later.lr;
  steps += later.steps;
  samples += later.samples;
  loss += later.loss;
  correct += later.correct;
  seconds += later.seconds;
}

void Curves::add(const StepTotals& step) {
  if (points_.empty() || points_.back().last_step % steps_in_point_ == 0) points_.emplace_back();
  points_.back().add(step);
}

void Curves::add_test(std::int64_t step, const Score& score) {
  if (!tests_.empty() && tests_.back().first == step) tests_.pop_back();
  tests_.emplace_back(step, score);
}

void Curves::gather_times(const Ranks& ranks) {
  const std::span pending = std::span(points_).subspan(final_points_);
  if (pending.empty()) return;
  std::vector<double> mine(pending.size());
  std::ranges::transform(pending, mine.begin(), &StepTotals::seconds);
  std::vector<double> all(mine.size() * ranks.size());
  ranks.transport()->all_gather(mine.data(), all.data(),
                                static_cast<int>(std::span(mine).size_bytes()));
  for (std::size_t i = 0; i < all.size(); ++i) {
    double& seconds = pending[i % pending.size()].seconds;
    seconds = std::max(seconds, all[i]);
  }
  final_points_ = points_.size() - 1;  // The last point may still get more steps.
}

std::vector<double> Curves::losses() const {
  std::vector<double> all;
  all.reserve(points_.size());
  for (const StepTotals& point : points_) all.push_back(point.score().loss);
  return all;
}

std::vector<double> Curves::step_times() const {
  std::vector<double> times;
  times.reserve(points_.size());
  for (const StepTotals& point : points_) times.push_back(point.seconds / point.steps);
  return times;
}

void Curves::add_details(results::CaseResult& result) const {
  const std::vector<double> times = step_times();
  boost::json::object training;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    append(training, {{"step", points_[i].last_step},
                      {"lr", points_[i].lr},
                      {"loss", points_[i].score().loss},
                      {"accuracy", points_[i].score().accuracy},
                      {"step_time", times[i]}});
  }
  boost::json::object testing;
  for (const auto& [step, score] : tests_)
    append(testing, {{"step", step}, {"loss", score.loss}, {"accuracy", score.accuracy}});
  result.details["curves"] = std::move(training);
  result.details["test_curves"] = std::move(testing);
}

boost::json::object Curves::to_json() const {
  boost::json::array points;
  for (const auto& [last_step, lr, steps, samples, loss, correct, seconds] : points_)
    points.emplace_back(boost::json::array{last_step, lr, steps, samples, loss, correct, seconds});
  boost::json::array tests;
  for (const auto& [step, score] : tests_)
    tests.emplace_back(boost::json::array{step, score.loss, score.accuracy});
  return {{"points", std::move(points)}, {"tests", std::move(tests)}};
}

void Curves::restore(const results::Node& stored) {
  for (const results::Node& point : stored.at("points").items()) {
    const std::vector<double> row = row_of(point, 7);
    points_.push_back({.last_step = point.item(0).count(),
                       .lr = row[1],
                       .steps = row[2],
                       .samples = row[3],
                       .loss = row[4],
                       .correct = row[5],
                       .seconds = row[6]});
  }
  for (const results::Node& test : stored.at("tests").items()) {
    const std::vector<double> row = row_of(test, 3);
    add_test(test.item(0).count(), {.loss = row[1], .accuracy = row[2]});
  }
}

}  // namespace fusedstep::suite
