#include <chrono>

#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/bench/report_choices.hpp>
#include <fusedstep/suite/cases/case_run.hpp>

namespace fusedstep::suite {
namespace {

using results::Status;

/// Runs one operation, and then spins for a fraction of the time that it took.
void run_slowly(const Job& job, Workload& workload, double fraction) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  workload.run();
  job.executor().fence();
  const auto end = start + (Clock::now() - start) * (1 + fraction);
  while (Clock::now() < end) {
  }
}

}  // namespace

CaseRun::CaseRun(const Job& job, const Case& definition, const RunOptions& options)
    : job_(job),
      definition_(definition),
      options_(options),
      result_{.id = definition.id, .params = definition.params} {
  if (!definition.skip_reason.empty()) {
    end(Status::skipped, definition.skip_reason);
    return;
  }
  attempt([&] {
    const std::string fault =
        definition.perform ? definition.perform(job, options, result_) : check();
    if (!fault.empty()) {
      boost::json::object details = std::move(result_.details);
      end(Status::wrong, fault);
      result_.details = std::move(details);
    } else if (workload_ && options.timing.samples > 0) {
      start_timer();
    }
  });
}

std::string CaseRun::check() {
  workload_ = definition_.allocate(job_);
  if (options_.checks == 0) workload_->prepare();
  for (int i = 0; i < options_.checks; ++i) {
    if (i > 0) {
      workload_.reset();  // This frees the memory before the next allocation.
      workload_ = definition_.allocate(job_);
    }
    const CheckResult checked = workload_->check();
    result_.details["wrong_values"] = checked.wrong_values;
    if (!checked.fault.empty()) return checked.fault;
    result_.digest = checked.digest;
  }
  result_.choices = gather_choices(job_.ranks(), workload_->choices());
  return "";
}

void CaseRun::start_timer() {
  interleaved_ops_ = workload_->interleaved_ops();
  for (const auto& [name, value] : workload_->limit_choices()) result_.choices[name] = value;
  std::vector<TimedOp> ops{{"case", [this] { workload_->run(); }}};
  const PlantedSlowdown& slowdown = options_.slowdown;
  if (slowdown.share > 0 &&
      (slowdown.where.empty() || results::without_home(slowdown.where) == result_.id)) {
    ops[0].run = [this, fraction = slowdown.share] { run_slowly(job_, *workload_, fraction); };
    result_.details["planted_slowdown"] = slowdown.share;
  }
  ops.reserve(1 + interleaved_ops_.size());
  for (const auto& [role, op] : interleaved_ops_) ops.push_back(op);
  timer_ =
      std::make_unique<BatchTimer>(job_, std::move(ops), options_.timing.for_workload(*workload_));
  iterations_ = timer_->iterations(0);
}

double CaseRun::time_batch() {
  double seconds = result_.metric("time").value_or(0);
  if (timer_) attempt([&] { seconds = timer_->time_batch(0); });
  return seconds;
}

std::map<std::string, double> CaseRun::time_interleaved_ops() {
  std::map<std::string, double> seconds;
  attempt([&] {
    std::size_t index = 0;  // The timer has the case's own operation at index 0.
    for (const auto& [role, op] : interleaved_ops_)
      seconds[role + "_time"] = timer_->sample(++index);
  });
  return seconds;
}

results::CaseResult CaseRun::finish(const CaseSamples& samples) {
  if (!timer_) return std::move(result_);
  timer_.reset();
  result_.samples = samples.own;
  const double seconds = results::median(samples.own);
  result_.metrics["time"] = {seconds, "s", "lower"};
  for (const auto& [role, op] : interleaved_ops_) {
    const std::vector<double>& theirs = samples.interleaved_ops.at(role + "_time");
    const double median = results::median(theirs);
    result_.interleaved_ops[role] = {op.name, theirs};
    result_.metrics[role + "_time"] = {median, "s", "lower"};
    result_.metrics[role == "limit" ? "limit_share" : "speedup"] = {median / seconds, "1",
                                                                    "higher"};
  }
  attempt([&] { workload_->add_metrics(seconds, result_); });
  return std::move(result_);
}

void CaseRun::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const SharedFailure& failure) {
    if (definition_.perform && failure.code() == ExitCode::bad_input) throw;
    const bool was_stopped = failure.code() == ExitCode::stopped;
    end(was_stopped ? Status::skipped : Status::failed, failure.what());
    if (was_stopped) result_.details["stopped"] = true;
  }
}

void CaseRun::end(Status status, const std::string& reason) {
  timer_.reset();
  interleaved_ops_.clear();
  workload_.reset();
  result_ = {
      .id = definition_.id, .params = definition_.params, .status = status, .reason = reason};
}

}  // namespace fusedstep::suite
