#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/trace.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/train/agreement.hpp>
#include <fusedstep/suite/train/monitor.hpp>
#include <fusedstep/suite/train/trainer.hpp>
#include <fusedstep/suite/train/training.hpp>

namespace fusedstep::suite {
namespace {

class Training {
 public:
  Training(const Job& job, const TrainRecipe& recipe, const Watch& watch, Keeper* keeper,
           results::CaseResult& result)
      : job_(job),
        ranks_(job.ranks()),
        recipe_(recipe),
        watch_(watch),
        keeper_(keeper),
        result_(result),
        trainer_(job, recipe),
        curves_(recipe.steps),
        monitor_(recipe.steps,
                 ranks_.is_root() ? watch.monitor_every.value_or(detail::ceil_div(recipe.steps, 20))
                                  : 0) {}

  std::string run() {
    resume();
    begin_trace();
    std::string fault = conclude_step();
    while (fault.empty() && !has_ended()) {
      take_step();
      fault = conclude_step();
    }
    if (fault.empty()) add_figures();
    return fault;
  }

 private:
  bool has_ended() const { return trainer_.steps_done() == recipe_.steps; }

  void resume() {
    const std::optional<std::string> path =
        keeper_ != nullptr ? keeper_->resume(trainer_) : std::nullopt;
    if (!path) return;
    first_step_ = trainer_.steps_done();
    if (first_step_ > recipe_.steps) {
      throw SharedFailure(ExitCode::bad_input,
                          fmt::format("{} is of step {}, but steps and epochs end this run at {}",
                                      *path, first_step_, recipe_.steps));
    }
    ranks_.tell(fmt::format("resumed from {}, after step {}", *path, first_step_));
    result_.details["resumed_step"] = first_step_;
    if (const std::int64_t end = recipe_.schedule.cosine_end; end > 0 && end < recipe_.steps)
      ranks_.tell(fmt::format("warning: the stored schedule's rate is 0 from step {} on", end));
  }

  /// All that follows a step, or comes before the first. Returns the fault, if ranks part ways.
  std::string conclude_step() {
    const std::int64_t step = trainer_.steps_done();
    if (watch_.fault_step == step && job_.options().faulty_rank == ranks_.rank())
      plant_fault(job_.executor(), trainer_.digested());
    const bool stops =
        keeper_ != nullptr && !has_ended() && ranks_.max(stop_was_signalled() ? 1 : 0) > 0;
    const bool saves = stops || (keeper_ != nullptr && keeper_->is_due(trainer_));
    const bool compares =
        saves || has_ended() || (watch_.agree_every > 0 && step % watch_.agree_every == 0);
    // The last checkpoint comes before the last stale gradient is applied, so that it can go on.
    const bool finishes = has_ended() && recipe_.strategy.asynchronous;
    std::string fault = look_at_weights(compares, !finishes);
    if (!fault.empty()) return fault;
    if (saves) keeper_->save(trainer_);
    if (stops) {
      throw SharedFailure(
          ExitCode::stopped,
          fmt::format(
              "stopped by a signal after step {}, which is saved in {}; go on with --resume", step,
              keeper_->last_path()));
    }
    if (finishes) {
      skipped_ += trainer_.finish().skipped() ? 1 : 0;
      fault = look_at_weights(true, true);
    }
    const bool ends_epoch = step > first_step_ && step % recipe_.batches.in_epoch() == 0;
    if (fault.empty() && (has_ended() || (ends_epoch && tests_this_epoch()))) test();
    return fault;
  }

  /// Very many epochs are not all tested.
  bool tests_this_epoch() const {
    constexpr std::int64_t most_tests = 200;
    const Batches& batches = recipe_.batches;
    return batches.epoch_of(trainer_.steps_done()) %
               detail::ceil_div(batches.epoch_of(recipe_.steps), most_tests) ==
           0;
  }

  void begin_trace() {
    ranks_.on_root([&] {
      if (watch_.trace.empty()) return;
      boost::json::object settings = result_.params;
      settings["seed"] = fmt::to_string(job_.options().seed);
      std::vector<std::string> names;
      for (const ModelTensor& tensor : recipe_.model->tensors) names.push_back(tensor.name);
      trace_.emplace(watch_.trace, settings, names, first_step_);
    });
  }

  void take_step() {
    const double lr = recipe_.schedule.at(trainer_.steps_done());
    const double before = trainer_.phases().total();
    const StepSummary summary = trainer_.step();
    skipped_ += summary.skipped() ? 1 : 0;

    const auto samples = static_cast<double>(summary.samples);
    const Stretch step{trainer_.steps_done(),
                       lr,
                       1,
                       samples,
                       summary.loss * samples,
                       summary.metric * samples,
                       trainer_.phases().total() - before};
    whole_.add(step);
    curves_.add(step);
    monitor_.add(step);
  }

  std::string look_at_weights(bool compares, bool traces) {
    const std::int64_t step = trainer_.steps_done();
    compares = compares && ranks_.size() > 1;
    if (!compares && watch_.trace.empty()) return "";
    std::vector<std::string> digests;
    ranks_.agree([&] {
      if (compares || trace_) digests = digests_of(job_.executor(), trainer_.digested());
      if (trace_ && traces) trace_->add(step, digests);
    });
    const std::string dissent = compares ? find_dissent(job_, *recipe_.model, digests) : "";
    return dissent.empty() ? "" : fmt::format("after step {}, {}", step, dissent);
  }

  void test() {
    const std::int64_t step = trainer_.steps_done();
    last_test_ = trainer_.task().evaluate();
    curves_.add_test(step, last_test_);
    monitor_.add_test(step,
                      static_cast<double>(step) / static_cast<double>(recipe_.batches.in_epoch()),
                      last_test_);
  }

  void add_figures() {
    const auto add = [&](const char* name, auto value, const char* unit,
                         const char* better = "lower") {
      result_.metrics[name] = {static_cast<double>(value), unit, better};
    };
    result_.digest = digest_of(job_.executor(), trainer_.digested());
    curves_.write(ranks_, result_);
    if (result_.samples.empty()) result_.samples = {std::nan("")};  // It was resumed at its end.
    add("time", results::median(result_.samples), "s");
    add("accuracy", last_test_.accuracy, "1", "higher");
    add("loss", last_test_.loss, "1");
    add("skipped_steps", skipped_, "1");

    const std::vector<PhaseTimes> by_rank = detail::gather(*ranks_.transport(), trainer_.phases());
    const auto busiest = std::ranges::max_element(
        by_rank, {}, [](const PhaseTimes& times) { return times.total() - times.wait; });
    const double seconds = std::ranges::max(by_rank, {}, &PhaseTimes::total).total();
    add("total_time", seconds, "s");
    add("samples_per_second", whole_.samples / seconds, "1/s", "higher");
    add("compute_time", busiest->compute / whole_.steps, "s");
    add("encode_time", busiest->encode / whole_.steps, "s");
    add("wait_time", busiest->wait / whole_.steps, "s");
    add("update_time", busiest->update / whole_.steps, "s");
    result_.details["slowest_rank"] = busiest - by_rank.begin();
    result_.details["deal"] = boost::json::array(trainer_.deal().begin(), trainer_.deal().end());

    const DistributedOptimizer& optimizer = trainer_.optimizer();
    add("wire_bytes", optimizer.bytes_sent(), "B");
    add("encoded_bytes", optimizer.encoded_bytes(), "B");
    const auto exact = static_cast<double>(byte_size(DataType::f32, recipe_.model->values()));
    add("bytes_share", static_cast<double>(optimizer.encoded_bytes()) / (exact * whole_.steps),
        "1");
  }

  const Job& job_;
  const Ranks& ranks_;
  const TrainRecipe& recipe_;
  const Watch& watch_;
  Keeper* keeper_;
  results::CaseResult& result_;
  Trainer trainer_;
  Curves curves_;
  Monitor monitor_;
  std::optional<results::TraceWriter> trace_;
  Stretch whole_;
  Score last_test_;
  std::int64_t first_step_ = 0, skipped_ = 0;
};

}  // namespace

std::string train(const Job& job, const TrainRecipe& recipe, const Watch& watch, Keeper* keeper,
                  results::CaseResult& result) {
  return Training(job, recipe, watch, keeper, result).run();
}

}  // namespace fusedstep::suite
