#include <utility>

#include <fusedstep/comm/step/captured_steps.hpp>
#include <fusedstep/kernels/core/counters.hpp>

namespace fusedstep::detail {

void StepOutcome::read() {
  if (unread_result && unread_result->skipped()) {
    summary.overflowed = true;
    summary.update.reset();
  }
  unread_result.reset();
}

CapturedSteps::CapturedSteps(Executor executor) : executor_(std::move(executor)) {}

StepOutcome& CapturedSteps::add(std::int64_t samples) {
  if (words_.bytes() == 0) words_ = Buffer(executor_, "fusedstep::replays", sizeof(Words));
  auto* const words = words_.as<Words>();
  change_counters(
      executor_,
      {.changes = {
           {.counter = &words->steps, .amount = samples > 0 ? 1 : 0},
           {.counter = &words->samples, .amount = samples},
           {.counter = &words->last, .amount = std::ssize(outcomes_) + 1, .replaces = true}}});
  return outcomes_.emplace_back();
}

void CapturedSteps::note_plain_step() {
  if (!any()) return;
  change_counters(executor_,
                  {.changes = {{.counter = &words_.as<Words>()->last, .replaces = true}}});
}

const StepOutcome* CapturedSteps::read_last() const {
  const std::uint64_t last = read().last;
  return last == 0 ? nullptr : &outcomes_[last - 1];
}

std::int64_t CapturedSteps::read_replays() const { return static_cast<std::int64_t>(read().steps); }

StepCounters CapturedSteps::read_total(const StepCounters& plain) const {
  const Words now = read();
  const auto steps = static_cast<std::int64_t>(now.steps - at_restart_.steps);
  return {.steps = plain.steps + steps,
          .samples = plain.samples + static_cast<std::int64_t>(now.samples - at_restart_.samples),
          .exchanges = plain.exchanges + steps};
}

void CapturedSteps::restart_counters() { at_restart_ = read(); }

CapturedSteps::Words CapturedSteps::read() const {
  Words words{};
  if (any()) executor_.download(&words, words_.as<Words>(), sizeof(words));
  return words;
}

}  // namespace fusedstep::detail
