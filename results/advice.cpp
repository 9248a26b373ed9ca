#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>

#include <fusedstep/results/advice.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/columns.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

constexpr const char* rate_variable = "FUSEDSTEP_LINK_RATE";
/// A codec with a larger error is recommended only if it shortens the whole step by more than this
/// factor.
constexpr double min_speedup = 1.05;

/// Returns the rate of the link that a report was measured on, if its context records one.
std::optional<double> link_of(const json::object& context) {
  const json::value rate = member_at(context, fmt::format("environment/{}", rate_variable));
  if (rate.is_null()) return std::nullopt;
  return parse_rate(plain_text(rate), rate_variable);
}

std::vector<MeasuredExchange> exchanges_in(const Report& report, double link) {
  std::vector<MeasuredExchange> all;
  for (const CaseResult& result : report.cases) {
    const MeasuredExchange exchange{.work = {.codec_time = result.metric("codec_time").value_or(0),
                                             .wire_bytes = result.metric("wire_bytes").value_or(0)},
                                    .link = link,
                                    .seconds = result.metric("exchange_time").value_or(0)};
    if (exchange.work.codec_time > 0 && exchange.work.wire_bytes > 0 && exchange.seconds > 0)
      all.push_back(exchange);
  }
  return all;
}

/// Reads the argument of one --fit, which is PATH or PATH@RATE.
std::vector<MeasuredExchange> read_exchanges(const std::string& given) {
  std::error_code ignored;
  const std::size_t at =
      std::filesystem::exists(given, ignored) ? std::string::npos : given.rfind('@');
  const std::string path = given.substr(0, at);
  const Report report = read_report(path);
  const std::optional<double> link =
      at == std::string::npos ? link_of(report.context) : parse_rate(given.substr(at + 1), "--fit");
  if (!link)
    bad_input("--fit: {0} does not say what link it ran on; give it as in {0}@10gbit", path);
  std::vector<MeasuredExchange> all = exchanges_in(report, *link);
  if (all.empty())
    bad_input("--fit: {} has no exchange_time on several ranks; run step there again", path);
  return all;
}

/// One codec that could be recommended.
struct Candidate {
  const CaseResult* result;
  std::string name;
  ExchangeWork work;
  double step = 0;  ///< The projected time of a whole step.

  /// Orders codecs from the most to the least accurate. With -c 0 no error is measured, and the
  /// codec that sends fewer bytes counts as less accurate.
  std::pair<double, double> inaccuracy() const {
    return {result->metric("error").value_or(0), -work.wire_bytes};
  }
};

std::vector<Candidate> candidates_in(const Report& report, int ranks) {
  std::vector<const CaseResult*> timed;
  for (const CaseResult& result : report.cases) {
    if (result.metric("encode_time")) timed.push_back(&result);
  }
  const CaseNames names(timed);
  std::vector<Candidate> all;
  for (const CaseResult* result : timed) {
    const auto metric = [&](const char* name) { return result->metric(name).value_or(0); };
    const MeasuredStages stages{
        .encode = metric("encode_time"),
        .reduce = metric("reduce_time"),
        .decode = metric("decode_time"),
        .encoded_bytes = metric("encoded_bytes"),
        .ranks = result->params.at("ranks").to_number<int>(),
        .senders = result->params.at("workers").to_number<int>(),
        .local_senders = result->details.at("slowest_senders").to_number<int>()};
    all.push_back({result, names.labels[all.size()], stages.projected(ranks)});
  }
  return all;
}

const Candidate* first_with(const std::vector<Candidate>& candidates, std::string_view codec) {
  const auto found = std::ranges::find_if(
      candidates, [&](const Candidate& one) { return one.result->param("codec") == codec; });
  return found == candidates.end() ? nullptr : &*found;
}

/// Returns the most accurate of the allowed codecs whose step is within `min_speedup` of the
/// shortest.
Candidate choose(const std::vector<Candidate>& candidates, const Candidate& exact,
                 double max_error) {
  const auto allowed = [&](const Candidate& one) {
    return one.result->metric("error").value_or(INFINITY) <= max_error;
  };
  double shortest = exact.step;
  for (const Candidate& one : candidates)
    shortest = allowed(one) ? std::min(shortest, one.step) : shortest;
  if (exact.step <= min_speedup * shortest) return exact;
  const Candidate* best = nullptr;
  for (const Candidate& one : candidates) {
    if (allowed(one) && one.step <= min_speedup * shortest &&
        (best == nullptr || one.inaccuracy() < best->inaccuracy()))
      best = &one;
  }
  return best != nullptr ? *best : exact;
}

json::object describe_model(const LinkModel& model,
                            const std::vector<MeasuredExchange>& exchanges) {
  std::set<double> links;
  double worst = 0;
  for (const MeasuredExchange& exchange : exchanges) {
    links.insert(exchange.link);
    worst = std::max(worst,
                     std::abs(model.seconds(exchange.work, exchange.link) / exchange.seconds - 1));
  }
  return {{"efficiency", model.efficiency},
          {"seconds_per_byte", model.seconds_per_byte},
          {"codec_factor", model.codec_factor},
          {"fitted_links", json::array(links.begin(), links.end())},
          {"worst_misfit", worst}};
}

/// The machine and workload that one projection is for.
struct Target {
  double link;
  int ranks;
  double compute_time;
};

/// Projects each codec's step to the target. The result is empty if the codec `exact` was not
/// timed.
json::object project(const Report& report, const LinkModel& model, const Target& target,
                     std::optional<double> max_error) {
  std::vector<Candidate> candidates = candidates_in(report, target.ranks);
  const Candidate* const exact = first_with(candidates, "exact");
  if (exact == nullptr) return {};
  std::vector<double> updates;  // All cases have the same update.
  updates.reserve(candidates.size());
  for (const Candidate& one : candidates)
    updates.push_back(one.result->metric("update_time").value_or(0));
  for (Candidate& one : candidates)
    one.step = target.compute_time + model.seconds(one.work, target.link) + median(updates);

  json::array rows;
  for (const Candidate& one : candidates) {
    json::object limits;
    for (const char* codec : {"exact", "bf16"}) {
      const Candidate* other = first_with(candidates, codec);
      if (other != nullptr && other != &one && &one != exact)
        limits[codec] = model.break_even(one.work, other->work);
    }
    rows.push_back({{"id", one.result->id},
                    {"name", one.name},
                    {"error", one.result->metric("error").value_or(NAN)},
                    {"wire_bytes", one.work.wire_bytes},
                    {"exchange_time", model.seconds(one.work, target.link)},
                    {"step_time", one.step},
                    {"pays_up_to", std::move(limits)}});
  }
  const Candidate chosen = choose(candidates, *exact, max_error.value_or(INFINITY));
  json::object projection{{"projected", true},
                          {"link", target.link},
                          {"ranks", target.ranks},
                          {"compute_time", target.compute_time},
                          {"update_time", median(updates)},
                          {"codecs", std::move(rows)},
                          {"recommendation",
                           {{"id", chosen.result->id},
                            {"name", chosen.name},
                            {"codec", chosen.result->param("codec")},
                            {"step_time", chosen.step},
                            {"speedup", exact->step / chosen.step}}}};
  if (max_error && std::isfinite(*max_error)) projection["max_error"] = *max_error;
  return projection;
}

}  // namespace

void prepare_advice(AdviceRequest& request, const json::object& context,
                    const std::vector<json::object>& params) {
  const std::optional<double> own_link = link_of(context);
  if (request.links.empty() && own_link) request.links.push_back(*own_link);
  if (request.links.empty())
    bad_input("advice needs the link to project to, such as --link 10gbit");
  for (const std::string& report : request.fit_reports)
    std::ranges::copy(read_exchanges(report), std::back_inserter(request.exchanges));

  for (const json::object& one : params) {
    if (one.contains("groups"))
      bad_input("advice projects to ranks that each send for themselves, so it takes no groups");
    if (setting_without_codec(one) != setting_without_codec(params.front())) {
      bad_input("advice compares cases that differ only in their codec and its settings");
    }
  }
  if (request.ranks.empty()) request.ranks.push_back(params.front().at("workers").to_number<int>());
  if (request.compute_times.empty()) request.compute_times.push_back(0);
}

json::object advise(const Report& report, const AdviceRequest& request) {
  std::vector<MeasuredExchange> exchanges = request.exchanges;
  if (const auto own_link = link_of(report.context))
    std::ranges::copy(exchanges_in(report, *own_link), std::back_inserter(exchanges));
  const LinkModel model = fit_link_model(exchanges);

  json::array projections;
  for (const double link : request.links) {
    for (const int ranks : request.ranks) {
      for (const double compute_time : request.compute_times) {
        json::object one = project(report, model, {link, ranks, compute_time}, request.max_error);
        if (one.empty()) return {};
        one["model"] = describe_model(model, exchanges);
        projections.emplace_back(std::move(one));
      }
    }
  }
  json::object advice = std::move(projections.at(0).as_object());
  projections.erase(projections.begin());
  if (!projections.empty()) advice["further"] = std::move(projections);
  return advice;
}

}  // namespace fusedstep::results
