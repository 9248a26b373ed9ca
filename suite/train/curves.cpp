#include <fusedstep/suite/train/curves.hpp>

namespace fusedstep::suite {
namespace {

void append(boost::json::object& curves, const boost::json::object& point) {
  for (const auto& member : point)
    curves.emplace(member.key(), boost::json::array())
        .first->value()
        .as_array()
        .push_back(member.value());
}

}  // namespace

void Stretch::add(const Stretch& later) {
  *this = {later.last_step,         later.lr,          steps + later.steps,
           samples + later.samples, loss + later.loss, right + later.right,
           seconds + later.seconds};
}

void Curves::add(const Stretch& step) {
  if (points_.empty() || points_.back().last_step % steps_in_point_ == 0) points_.emplace_back();
  points_.back().add(step);
}

void Curves::add_test(std::int64_t step, const Score& score) { tests_.emplace_back(step, score); }

void Curves::write(const Ranks& ranks, results::CaseResult& result) const {
  std::vector<double> mine;
  mine.reserve(points_.size());
  for (const Stretch& point : points_) mine.push_back(point.seconds / point.steps);
  std::vector<double> all(mine.size() * ranks.size());
  ranks.transport()->all_gather(mine.data(), all.data(),
                                static_cast<int>(std::span(mine).size_bytes()));
  result.samples = mine;
  for (std::size_t i = 0; i < all.size(); ++i)
    result.samples[i % mine.size()] = std::max(result.samples[i % mine.size()], all[i]);

  boost::json::object training;
  for (std::size_t i = 0; i < points_.size(); ++i) {
    append(training, {{"step", points_[i].last_step},
                      {"lr", points_[i].lr},
                      {"loss", points_[i].score().loss},
                      {"accuracy", points_[i].score().accuracy},
                      {"step_time", result.samples[i]}});
  }
  boost::json::object testing;
  for (const auto& [step, score] : tests_)
    append(testing, {{"step", step}, {"loss", score.loss}, {"accuracy", score.accuracy}});
  result.details["curves"] = std::move(training);
  result.details["test_curves"] = std::move(testing);
}

}  // namespace fusedstep::suite
