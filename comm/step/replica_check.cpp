#include <algorithm>
#include <bit>
#include <iomanip>
#include <string_view>

#include <fusedstep/comm/step/replica_check.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

/// Names a value, such as "lr" " of group " 2, without building a string in every step.
struct Label {
  std::string_view what;
  std::string_view of = {};
  std::size_t index = 0;

  std::string text() const { return of.empty() ? std::string(what) : concat(what, of, index); }
};

constexpr std::string_view of_parameter = " of parameter ";

template <class Use>
void each_counter(const StepCounters& counters, const Use& use) {
  use(Label{"the steps so far"}, static_cast<double>(counters.steps));
  use(Label{"the samples so far"}, static_cast<double>(counters.samples));
  use(Label{"the exchanges so far"}, static_cast<double>(counters.exchanges));
}

/// Throws on all ranks unless `each_value(use)` lists the same values on all of them.
template <class EachValue>
void require_same_values(Transport& transport, const EachValue& each_value) {
  std::vector<Label> labels;
  std::vector<std::int64_t> bits;
  each_value([&](const Label& label, double value) {
    labels.push_back(label);
    bits.push_back(std::bit_cast<std::int64_t>(value));
  });
  if (const std::size_t at = first_difference(transport, "the optimizer's settings", bits);
      at < bits.size()) {
    require_same_text(transport, labels[at].text(),
                      concat(std::setprecision(17), std::bit_cast<double>(bits[at])));
  }
}

std::int64_t checksum_of(const Executor& executor, const Tensor& tensor,
                         std::vector<std::byte>& scratch) {
  Checksum sum;
  const auto* const bytes = static_cast<const std::byte*>(tensor.data());
  for (std::int64_t done = 0; done < tensor.bytes(); done += std::ssize(scratch)) {
    const std::span part =
        std::span(scratch).first(std::min(std::ssize(scratch), tensor.bytes() - done));
    executor.download(part.data(), bytes + done, part.size());
    sum.add(part);
  }
  return static_cast<std::int64_t>(sum.value());
}

}  // namespace

template <class Use>
void ReplicaCheck::each_host_value(const NextCall& call, const Use& use) const {
  const auto count = [&](std::string_view what, auto value) {
    use(Label{what}, static_cast<double>(value));
  };
  count("the call (1 is a step, 2 is finish, 3 is begin_step)", call.kind);
  count("whether the step is captured in a CUDA graph", is_capturing(inner_.executor()));
  each_counter(captured_.any() ? StepCounters{} : counters_, use);
  count("whether a mean is due", call.has_pending_mean);
  count("the samples of a step before distribute_after_samples is reached", call.own_samples);
  if (!inner_.step_options().dynamic_scale) count("grad_scale", inner_.assigned_scale());
  for (std::size_t group = 0; group < inner_.group_count(); ++group) {
    const RuleSettings settings = inner_.settings(group);
    const auto use_setting = [&](const auto& info) {
      use(Label{info.name, " of group ", group}, static_cast<double>(settings.*info.setting));
    };
    std::ranges::for_each(setting_table(), use_setting);
    std::ranges::for_each(switch_table(), use_setting);
  }
  for (std::size_t i = 0; i < trained_.size(); ++i)
    use(Label{"the use (0 if frozen or left alone)", of_parameter, i},
        trained_[i] && !inner_.is_frozen(i) ? 1 : 0);
}

template <class Use>
void ReplicaCheck::each_device_value(const Use& use) const {
  if (is_capturing(inner_.executor())) return;
  if (captured_.any()) each_counter(captured_.read_total(counters_), use);
  use(Label{"grad_scale"}, inner_.grad_scale());
  if (inner_.step_options().dynamic_scale)
    use(Label{"the good steps of the dynamic scale"}, static_cast<double>(inner_.good_steps()));
  const std::vector<std::int64_t> counts = inner_.step_counts();
  for (std::size_t i = 0; i < counts.size(); ++i)
    use(Label{"the step count", of_parameter, i}, static_cast<double>(counts[i]));
}

void ReplicaCheck::note_agreement() {
  if (!is_capturing(inner_.executor())) changes_compared_ = inner_.direct_changes();
}

std::uint64_t ReplicaCheck::fingerprint(const NextCall& call) const {
  if (transport_.size() == 1) return 0;
  Checksum sum;
  const auto add = [&](const Label& /*label*/, double value) {
    sum.add(std::as_bytes(std::span(&value, 1)));
  };
  each_host_value(call, add);
  if (inner_.direct_changes() != changes_compared_) each_device_value(add);
  return sum.value();
}

void ReplicaCheck::require_same(const NextCall& call) {
  if (transport_.size() == 1) return;
  require_same_values(transport_, [&](const auto& use) { each_host_value(call, use); });
  require_same_values(transport_, [&](const auto& use) { each_device_value(use); });
  note_agreement();
}

void ReplicaCheck::require_same_weights() const {
  if (transport_.size() == 1) return;
  std::vector<std::byte> scratch(1 << 20);
  std::vector<std::int64_t> sums;
  for (std::size_t i = 0; i < inner_.params().size(); ++i) {
    const Tensor& master = inner_.masters()[i];
    const Tensor& updated = master.absent() ? inner_.params()[i] : master;
    sums.push_back(updated.writable() ? checksum_of(inner_.executor(), updated, scratch) : 0);
  }
  if (const std::size_t at = first_difference(transport_, "the parameters", sums);
      at < sums.size()) {
    refuse("the ranks' weights of parameter ", at,
           " have parted; until distribute_after_samples is reached, all ranks need the same "
           "gradients, to the same bits");
  }
}

}  // namespace fusedstep::detail
