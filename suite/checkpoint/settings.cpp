#include <algorithm>
#include <array>
#include <charconv>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/checksum.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>

namespace fusedstep::checkpoint {
namespace {

using detail::concat;

std::string truth(bool on) { return on ? "true" : "false"; }

/// A long one is given by its checksum.
template <class Number>
std::string listed(const std::vector<Number>& numbers) {
  if (numbers.size() > 64)
    return concat(numbers.size(), " with checksum ",
                  checksum_of(std::as_bytes(std::span(numbers)), 0));
  std::string text;
  for (const Number number : numbers)
    text += concat(text.empty() ? "" : ",", exact_text(static_cast<double>(number)));
  return text.empty() ? "none" : text;
}

void add_rule(const Optimizer& inner, Settings& all) {
  const RuleInfo& rule = inner.rule();
  all.emplace("optimizer", rule.name);
  const auto add = [&](const auto& info, const auto& text_of) {
    if (!(rule.defaults.*info.option) || info.name == "lr" || inner.group_count() == 0) return;
    std::vector<double> by_group(inner.group_count());
    for (std::size_t group = 0; group < by_group.size(); ++group)
      by_group[group] = inner.settings(group).*info.setting;
    const bool shared = std::ranges::count(by_group, by_group[0]) == std::ssize(by_group);
    all.emplace(info.name, shared ? text_of(inner.settings().*info.setting) : listed(by_group));
  };
  for (const SettingInfo& info : setting_table()) add(info, exact_text);
  for (const SwitchInfo& info : switch_table()) add(info, truth);

  const StepOptions& step = inner.step_options();
  const std::optional<DynamicScale>& scale = step.dynamic_scale;
  all.insert(
      {{"clip_norm", step.clip_norm ? exact_text(*step.clip_norm) : "none"},
       {"grad_scale", exact_text(step.grad_scale.value())},
       {"dynamic_scale", scale ? listed(std::vector{scale->growth, scale->backoff,
                                                    static_cast<double>(scale->growth_interval),
                                                    scale->least, scale->most})
                               : "none"},
       {"optimizer_guard", truth(step.guard)},
       {"seed", concat(step.seed)}});
}

void add_strategy(const Strategy& strategy, Settings& all) {
  const AllReduceOptions& options = strategy.exchange;
  all.insert({{"codec", options.codec},
              {"workers", concat(options.workers)},
              {"groups", listed(options.groups)},
              {"guard", truth(options.guard)},
              {"async", truth(strategy.asynchronous)},
              {"distribute_after_samples", concat(strategy.distribute_after_samples)}});
  const CodecInfo& codec = find_codec(options.codec);
  if (!codec.lossy) return;
  const Encoding& encoding = options.encoding;
  all.insert({{"block", concat(encoding.block > 0 ? encoding.block : codec.block)},
              {"columns", listed(options.columns)},
              {"sign_mode", encoding.sign_mode == SignMode::means ? "means" : "deviation"},
              {"rounding", encoding.rounding == Rounding::nearest
                               ? "nearest"
                               : concat("stochastic, seed ", encoding.seed)},
              {"exact_below", concat(encoding.exact_below)},
              {"exact_steps", concat(strategy.exact_steps)},
              {"residuals", truth(options.residuals)},
              {"residual_decay", exact_text(strategy.residual_decay)}});
}

}  // namespace

std::string exact_text(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

Settings settings_of(const DistributedOptimizer& optimizer, const Run& run) {
  Settings all;
  add_rule(optimizer.inner(), all);
  add_strategy(optimizer.strategy(), all);
  for (const auto& [name, text] : run.settings)
    all[all.contains(name) ? concat("run.", name) : name] = text;
  require_storable(all);
  return all;
}

void require_storable(const Settings& texts) {
  if (texts.size() > 200)
    detail::refuse("there are ", texts.size(), " settings or notes; the most is 200");
  for (const auto& [name, text] : texts) {
    if (name.empty() || name.size() + text.size() > 60'000 ||
        (name + text).find('\0') != std::string::npos)
      detail::refuse("the setting or note '", name.substr(0, 80),
                     "' must have a name, no NUL, and under 60,000 bytes");
  }
}

void require_same_settings(const Settings& saved, const Settings& now) {
  // What only one side has mostly follows from a setting that both have, such as the codec.
  std::string changed;
  std::string unmatched;
  const auto add = [](std::string& list, const std::string& name, const std::string& then,
                      const std::string& here) {
    list += concat(list.empty() ? "" : "; ", name, " was ", then, ", and is now ", here);
  };
  for (const auto& [name, text] : saved) {
    if (!now.contains(name)) add(unmatched, name, text, "unset");
    if (now.contains(name) && now.at(name) != text) add(changed, name, text, now.at(name));
  }
  for (const auto& [name, text] : now) {
    if (!saved.contains(name)) add(unmatched, name, "unset", text);
  }
  if (!changed.empty() || !unmatched.empty())
    detail::refuse("it was saved with other settings: ", changed.empty() ? unmatched : changed);
}

}  // namespace fusedstep::checkpoint
