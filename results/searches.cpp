#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include <fusedstep/results/searches.hpp>
#include <fusedstep/results/text_format.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

double as_number(const json::value& value) {
  return value.is_number() ? value.to_number<double>() : std::nan("");
}

std::string as_text(const json::value& value) { return value.is_null() ? "" : plain_text(value); }

std::string describe_rate(const Search& search) {
  std::string end = "ran " + pluralize(search.numbers("lr").size(), "step");
  if (search.text("end") == "diverged") end += ", until the loss blew up";
  if (search.text("end") == "not_finite") end += ", until the loss was not finite";
  if (search.text("lr").empty())
    return fmt::format("The search {}, and suggests no rate: {}.", end, search.text("reason"));
  return fmt::format("The search {}. The loss fell most steeply at --lr {}.", end,
                     search.number("lr"));
}

std::string describe_batch(const Search& search) {
  std::string bound = "a larger one did not fit in memory";
  if (search.text("end") == "data_set") bound = "that is the whole data set";
  if (search.text("end") == "max_batch") bound = "that is --max-batch";
  if (search.text("end") == "max_trials") bound = "the trials ran out, so a larger one may fit";
  return fmt::format("The largest that ran is --batch {}: {}. The fastest was {}.",
                     search.text("batch"), bound, search.text("fastest"));
}

std::string describe_settings(const Search& search) {
  if (search.text("winner").empty()) return "The defaults stay: nothing beat them in the search.";
  if (search.text("confirmed") != "true") {
    return fmt::format(
        "The defaults stay: {} won the search, but not on {} fresh pairs of samples.",
        search.text("winner"), search.text("pairs"));
  }
  return fmt::format(
      "{} is {:.2f}x as fast as the defaults (at least {:.2f}x), on {} fresh pairs of samples.",
      search.text("winner"), search.number("speedup"), search.number("least_speedup"),
      search.text("pairs"));
}

std::string trials_of_rate(const Search& search) {
  const std::vector<double> rates = search.numbers("lr");
  const std::vector<double> losses = search.numbers("loss");
  const std::vector<double> smoothed = search.numbers("smoothed");
  std::vector<TextRow> rows{{"step", "lr", "loss", "smoothed"}};
  for (std::size_t i = 0; i < rates.size(); ++i) {
    rows.push_back({fmt::format("{}", i + 1), fmt::format("{:.4e}", rates[i]),
                    fmt::format("{:#.6g}", losses[i]), fmt::format("{:#.6g}", smoothed[i]),
                    rates[i] == search.number("lr") ? "steepest" : ""});
  }
  return format_columns(rows, ">>>><");
}

std::string trials_of_batch(const Search& search) {
  const std::vector<double> times = search.numbers("time");
  const std::vector<double> peaks = search.numbers("peak_memory");
  const std::vector<double> rates = search.numbers("samples_per_second");
  const std::vector<std::string> batches = search.texts("batch");
  const std::vector<std::string> misfits = search.texts("misfit");
  std::vector<TextRow> rows{{"batch", "step", "samples/s", "memory", "outcome"}};
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const bool ran = misfits[i].empty();
    rows.push_back({batches[i], ran ? format_seconds(times[i]) : "-",
                    ran ? fmt::format("{:.0f}", rates[i]) : "-",
                    peaks[i] > 0 ? format_bytes(peaks[i]) : "-", ran ? "ran" : misfits[i]});
  }
  return format_columns(printable(rows), ">>>><");
}

std::string trials_of_settings(const Search& search) {
  const std::vector<std::string> knobs = search.texts("knob");
  const std::vector<std::string> values = search.texts("value");
  const std::vector<double> times = search.numbers("time");
  std::vector<TextRow> rows{{"knob", "value", "time, unconfirmed"}};
  for (std::size_t i = 0; i < knobs.size(); ++i) {
    const bool is_first = i == 0 || knobs[i] != knobs[i - 1];
    rows.push_back({is_first ? knobs[i] : "", values[i] + (is_first ? " (default)" : ""),
                    format_seconds(times[i])});
  }
  return format_columns(printable(rows), "<<>");
}

struct SearchKind {
  const char* name;
  std::string (*describe)(const Search&);
  std::string (*trials)(const Search&);
};

constexpr SearchKind search_kinds[] = {{"batch_search", describe_batch, trials_of_batch},
                                       {"lr_search", describe_rate, trials_of_rate},
                                       {"settings_search", describe_settings, trials_of_settings}};

}  // namespace

Search::Search(const CaseResult& result, const char* name) {
  const json::value* found = result.details.if_contains(name);
  if (found != nullptr && found->is_object()) members_ = found->get_object();
}

std::string Search::text(const char* name) const {
  return members_.contains(name) ? as_text(members_.at(name)) : "";
}

double Search::number(const char* name) const {
  return as_number(members_.contains(name) ? members_.at(name) : json::value());
}

std::vector<json::value> Search::column(const char* name) const {
  std::vector<json::value> values;
  const json::value* trials = members_.if_contains("trials");
  if (trials == nullptr || !trials->is_array()) return values;
  for (const json::value& trial : trials->get_array())
    values.push_back(trial.is_object() && trial.get_object().contains(name) ? trial.at(name)
                                                                            : json::value());
  return values;
}

std::vector<double> Search::numbers(const char* name) const {
  std::vector<double> all;
  std::ranges::transform(column(name), std::back_inserter(all), as_number);
  return all;
}

std::vector<std::string> Search::texts(const char* name) const {
  std::vector<std::string> all;
  std::ranges::transform(column(name), std::back_inserter(all), as_text);
  return all;
}

std::vector<std::string> describe_searches(const CaseResult& result) {
  std::vector<std::string> sentences;
  for (const SearchKind& kind : search_kinds) {
    if (const Search search(result, kind.name); search.exists())
      sentences.push_back(kind.describe(search));
  }
  return sentences;
}

std::string format_trials(const CaseResult& result) {
  std::string out;
  for (const SearchKind& kind : search_kinds) {
    if (const Search search(result, kind.name); search.exists()) out += kind.trials(search);
  }
  return out;
}

}  // namespace fusedstep::results
