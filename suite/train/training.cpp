#include <cmath>

#include <fmt/format.h>

#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/bench/report_choices.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/job/stop_signal.hpp>
#include <fusedstep/suite/train/agreement.hpp>
#include <fusedstep/suite/train/divergence.hpp>
#include <fusedstep/suite/train/history.hpp>
#include <fusedstep/suite/train/monitor.hpp>
#include <fusedstep/suite/train/tracing.hpp>
#include <fusedstep/suite/train/training.hpp>

namespace fusedstep::suite {
namespace {

/// The loop around a `Trainer`, which tests, traces, compares, saves and reports between its steps.
class Training {
 public:
  Training(const Job& job, const TrainRecipe& recipe, const TraceOptions& tracing,
           CheckpointPolicy* checkpoints, results::CaseResult& result)
      : job_(job),
        ranks_(job.ranks()),
        recipe_(recipe),
        tracing_(tracing),
        checkpoints_(checkpoints),
        result_(result),
        trainer_(job, recipe),
        divergence_(job, trainer_),
        history_{Curves(recipe.steps)},
        monitor_(recipe.steps, ranks_.is_root() ? tracing.monitor_every.value_or(
                                                      detail::ceil_div(recipe.steps, 20))
                                                : 0) {}

  std::string run() {
    begin();
    std::string fault = after_step();
    while (fault.empty() && !divergence_.diverged() && !was_stopped_ && !has_ended()) {
      take_step();
      fault = after_step();
    }
    // One faulty rank can spoil the loss of all, and that is a wrong result.
    if (fault.empty() && divergence_.diverged()) fault = digest_weights(true, false);
    if (!fault.empty()) return fault;
    history_.curves.gather_times(ranks_);
    history_.curves.add_details(result_);
    if (divergence_.diverged()) {
      report_divergence();
    } else if (was_stopped_) {
      report_stop();
    } else {
      report_results();
    }
    return "";
  }

  /// Has rank 0 write the weights of a training that has finished. It is collective.
  void save_weights(const std::string& path) {
    ranks_.on_root([&] {
      SavedWeights weights = trainer_.task().saved_weights();
      weights.metadata["steps"] = fmt::to_string(trainer_.steps_done());
      weights.metadata["digest"] = result_.digest;
      write_weights(path, job_.executor(), weights);
    });
    ranks_.print_from_root("wrote " + path);
  }

 private:
  bool has_ended() const { return trainer_.steps_done() == recipe_.steps; }

  void begin() {
    const bool resumes = checkpoints_ != nullptr && checkpoints_->resume(trainer_);
    first_step_ = trainer_.steps_done();
    require_valid_length();
    if (!tracing_.trace.empty())
      trace_ = open_trace(job_, tracing_.trace, result_.params, trainer_,
                          resumes ? checkpoints_ : nullptr);
    if (resumes) restore_history();
    phases_at_start_ = trainer_.phases();

    boost::json::object launch{{"first_step", first_step_ + 1}};
    for (const char* key : {"ranks", "threads", "device"}) launch[key] = result_.params.at(key);
    if (result_.params.contains("slow_rank")) launch["slow_rank"] = result_.params.at("slow_rank");
    for (const char* key : {"lr_search", "batch_search"}) {
      if (result_.details.contains(key)) launch[key] = result_.details.at(key);
    }
    history_.launches.push_back(std::move(launch));
  }

  void require_valid_length() const {
    if (first_step_ > recipe_.steps) {
      throw SharedFailure(ExitCode::bad_input,
                          fmt::format("{} is of step {}, but steps and epochs end this run at {}",
                                      checkpoints_->last_path(), first_step_, recipe_.steps));
    }
    const Schedule& schedule = recipe_.schedule;
    const std::int64_t end = std::max(schedule.cosine_end, schedule.warmup_steps);
    if (schedule.cosine_end == 0 || recipe_.steps <= end || has_ended()) return;
    throw SharedFailure(
        ExitCode::bad_input,
        fmt::format(
            "the cosine schedule's rate is 0 after step {0}, so the steps from there to {1} "
            "would learn nothing. Start a new training with --schedule-steps {1}, or with "
            "--schedule constant or warmup, which can be extended",
            end, recipe_.steps));
  }

  void restore_history() {
    const std::string& path = checkpoints_->last_path();
    ranks_.print_from_root(fmt::format("resumed from {}, after step {}", path, first_step_));
    result_.details["resumed_step"] = first_step_;
    const std::string& commit = checkpoints_->resumed_commit();
    if (!commit.empty() && !build::commit.empty() && commit != build::commit) {
      ranks_.print_from_root(fmt::format("it was written by commit {:.60}, and this is commit {}",
                                         results::printable(commit), build::commit));
    }
    if (checkpoints_->history().is_null()) {
      ranks_.print_from_root(
          "it has no history file, so the report's curves and times start there");
      return;
    }
    ranks_.run_or_fail_all(
        [&] { history_.restore({checkpoints_->history(), "the history of " + path}); });
    divergence_.consecutive_skips = history_.consecutive_skips;
    result_.details["earlier_launches"] = history_.launches;
  }

  /// Does all that is due after a step, and runs once before the first step too. Returns the fault
  /// if the ranks' weights differ.
  std::string after_step() {
    const std::int64_t step = trainer_.steps_done();
    if (tracing_.fault_step == step && job_.options().faulty_rank == ranks_.rank())
      plant_fault(job_.executor(), trainer_.digest_tensors());
    const bool stops =
        checkpoints_ != nullptr && !has_ended() && ranks_.max(stop_was_signalled() ? 1 : 0) > 0;
    const bool saves = stops || (checkpoints_ != nullptr && checkpoints_->is_due(trainer_));
    const bool compares =
        saves || has_ended() || (tracing_.agree_every > 0 && step % tracing_.agree_every == 0);
    // An asynchronous training saves its last checkpoint before it applies its last gradient, so
    // that a longer training can continue from there.
    const bool finishes = has_ended() && recipe_.strategy.asynchronous;
    std::string fault = digest_weights(compares, !finishes);
    if (!fault.empty() || divergence_.diverged()) return fault;

    // The test comes before the save, so that the checkpoint's history has it.
    const bool is_final = has_ended() && !finishes;
    if (is_final || (has_ended() ? saves : is_test_due())) test(!finishes);
    if (is_final || saves) divergence_.check_weights();
    if (divergence_.diverged()) return "";
    if (saves) save();
    was_stopped_ = stops;
    if (finishes) fault = apply_last_gradient();
    if (has_ended()) divergence_.check_end(history_.curves.losses(), last_test_);
    return fault;
  }

  std::string apply_last_gradient() {
    record_outcome(trainer_.finish());
    std::string fault = digest_weights(true, true);
    if (!fault.empty()) return fault;
    test(true);
    divergence_.check_weights();
    return "";
  }

  /// A test is due at the end of each epoch, or of every few if there are over 200.
  bool is_test_due() const {
    constexpr std::int64_t max_tests = 200;
    const Batches& batches = recipe_.batches;
    const std::int64_t step = trainer_.steps_done();
    if (step == first_step_ || step % batches.steps_per_epoch() != 0) return false;
    return batches.epoch_of(step) % detail::ceil_div(batches.epoch_of(recipe_.steps), max_tests) ==
           0;
  }

  void take_step() {
    const auto [summary, step] = trainer_.step_with_totals();
    record_outcome(summary);
    this_launch_.steps += 1;
    this_launch_.samples += step.samples;
    history_.curves.add(step);
    monitor_.add(step);
  }

  void record_outcome(const StepSummary& summary) {
    this_launch_.skipped += summary.skipped() ? 1 : 0;
    divergence_.check_step(summary);
  }

  /// Compares the weights' digests among the ranks if `compares` is set, and writes them to the
  /// trace if `traces` is. Returns the fault if the ranks differ.
  std::string digest_weights(bool compares, bool traces) {
    const std::int64_t step = trainer_.steps_done();
    compares = compares && ranks_.size() > 1;
    if (!compares && tracing_.trace.empty()) return "";
    std::vector<std::string> digests;
    ranks_.run_or_fail_all([&] {
      if (compares || trace_) digests = digests_of(job_.executor(), trainer_.digest_tensors());
      if (trace_ && traces) trace_->add(step, digests);
    });
    const std::string mismatch =
        compares ? describe_weight_mismatch(job_, *recipe_.model, digests) : "";
    return mismatch.empty() ? "" : fmt::format("after step {}, {}", step, mismatch);
  }

  /// Scores the weights on the test samples. The monitor prints the score if `shows` is set.
  void test(bool shows) {
    const std::int64_t step = trainer_.steps_done();
    last_test_ = trainer_.task().evaluate();
    divergence_.check_test(last_test_);
    history_.curves.add_test(step, last_test_);
    if (!shows) return;
    monitor_.add_test(
        step, static_cast<double>(step) / static_cast<double>(recipe_.batches.steps_per_epoch()),
        last_test_);
  }

  void save() {
    // After a loss of power, the trace must still reach as far as the checkpoint.
    if (!tracing_.trace.empty()) ranks_.on_root([&] { trace_->sync(); });
    history_.curves.gather_times(ranks_);
    TrainingHistory so_far = history_;
    so_far.totals = gather_totals();
    so_far.consecutive_skips = divergence_.consecutive_skips;
    checkpoints_->save(trainer_, so_far.to_json());
  }

  /// Returns the totals of all launches so far. It is collective.
  Totals gather_totals() {
    const PhaseTimes now = trainer_.phases();
    const PhaseTimes& start = phases_at_start_;
    const std::vector<PhaseTimes> by_rank = detail::gather(
        *ranks_.transport(), PhaseTimes{now.compute - start.compute, now.encode - start.encode,
                                        now.wait - start.wait, now.update - start.update});
    const auto busiest = std::ranges::max_element(
        by_rank, {}, [](const PhaseTimes& times) { return times.total() - times.wait; });
    slowest_rank_ = busiest - by_rank.begin();
    this_launch_.phases = *busiest;
    this_launch_.seconds = std::ranges::max(by_rank, {}, &PhaseTimes::total).total();
    this_launch_.wire_bytes = static_cast<double>(trainer_.optimizer().bytes_sent());
    this_launch_.encoded_bytes = static_cast<double>(trainer_.optimizer().encoded_bytes());
    const std::vector<double> overlap_shares =
        detail::gather(*ranks_.transport(), trainer_.optimizer().overlap_share());
    this_launch_.overlapped_bytes = overlap_shares[slowest_rank_] * this_launch_.encoded_bytes;
    return history_.totals + this_launch_;
  }

  void report_divergence() {
    result_.status = results::Status::failed;
    result_.reason = "the training diverged: " + divergence_.cause();
    if (checkpoints_ != nullptr && !checkpoints_->last_path().empty())
      result_.reason += ". Its last checkpoint is " + checkpoints_->last_path();
    result_.details["diverged_step"] = trainer_.steps_done();
    result_.metrics.clear();
  }

  void report_stop() {
    result_.status = results::Status::skipped;
    result_.reason =
        fmt::format("stopped by a signal after step {}, which is saved in {}; go on with --resume",
                    trainer_.steps_done(), checkpoints_->last_path());
    result_.details["stopped"] = true;
    result_.metrics.clear();
  }

  void report_results() {
    result_.digest = digest_of(job_.executor(), trainer_.digest_tensors());
    result_.samples = history_.curves.step_times();
    // A training has no times if it was resumed at its end, from a checkpoint without a history.
    if (result_.samples.empty()) result_.samples = {std::nan("")};
    result_.metrics["time"] = {results::median(result_.samples), "s", "lower"};
    result_.metrics["accuracy"] = {last_test_.accuracy, "1", "higher"};
    result_.metrics["loss"] = {last_test_.loss, "1", "lower"};
    add_metrics(gather_totals(), recipe_.model->values(), result_);
    result_.choices = gather_choices(ranks_, trainer_.optimizer().choices());
    result_.details["slowest_rank"] = slowest_rank_;
    result_.details["deal"] = boost::json::array(trainer_.deal().begin(), trainer_.deal().end());
  }

  const Job& job_;
  const Ranks& ranks_;
  const TrainRecipe& recipe_;
  const TraceOptions& tracing_;
  CheckpointPolicy* checkpoints_;
  results::CaseResult& result_;
  Trainer trainer_;
  DivergenceCheck divergence_;
  /// The history's curves and launches include this launch, but its totals cover only earlier ones.
  TrainingHistory history_;
  Monitor monitor_;
  std::optional<results::TraceWriter> trace_;
  Totals this_launch_;
  PhaseTimes phases_at_start_;
  Score last_test_;
  std::int64_t first_step_ = 0, slowest_rank_ = 0;
  bool was_stopped_ = false;
};

}  // namespace

std::string train(const Job& job, const TrainRecipe& recipe, const TraceOptions& tracing,
                  CheckpointPolicy* checkpoints, const std::string& weights_path,
                  results::CaseResult& result) {
  Training training(job, recipe, tracing, checkpoints, result);
  std::string fault = training.run();
  if (weights_path.empty()) return fault;
  if (fault.empty() && result.status == results::Status::ok) {
    training.save_weights(weights_path);
  } else {
    job.ranks().print_from_root(
        fmt::format("{} is not written, since the training did not finish", weights_path));
  }
  return fault;
}

}  // namespace fusedstep::suite
