#include <algorithm>
#include <cmath>
#include <map>

#include <fusedstep/results/export/export.hpp>
#include <fusedstep/results/export/moments.hpp>
#include <fusedstep/results/store/case_summary.hpp>
#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/results/store/sweep_shares.hpp>
#include <fusedstep/results/text_format.hpp>

namespace fusedstep::results {
namespace {

/// All launches of one case. Google Benchmark calls this a benchmark family.
struct Family {
  std::vector<double> launches;     ///< The time in each launch.
  std::vector<double> samples;      ///< The samples of the last launch.
  double bytes = no_value;          ///< The bytes that the bandwidth counts.
  bool is_wrong_or_failed = false;  ///< Whether a launch was wrong or failed.

  void add(const CaseResult& result) {
    is_wrong_or_failed =
        is_wrong_or_failed || result.status == Status::wrong || result.status == Status::failed;
    const double time = summarize_case(result, "", "time").measured(RelativeTo::none).value;
    if (std::isnan(time)) return;
    launches.push_back(time);
    samples = result.samples;
    std::erase_if(samples, [](double sample) { return !std::isfinite(sample) || sample <= 0; });
    bytes = result.metric("bandwidth").value_or(no_value) * time;
  }
};

/// Appends an entry for each repetition, and the mean, median and standard deviation.
void add_family(const std::string& name, std::size_t index, const Family& family,
                json::array& out) {
  const std::vector<double>& times =
      family.launches.size() == 1 && !family.samples.empty() ? family.samples : family.launches;
  const auto add = [&](const std::string& aggregate, double seconds) -> json::object& {
    // Only the wall clock is measured, but Google Benchmark's compare.py needs a `cpu_time` too.
    return out
        .emplace_back(json::object{{"name", aggregate.empty() ? name : name + '_' + aggregate},
                                   {"family_index", index},
                                   {"per_family_instance_index", 0},
                                   {"run_name", name},
                                   {"run_type", aggregate.empty() ? "iteration" : "aggregate"},
                                   {"repetitions", times.size()},
                                   {"threads", 1},
                                   {"iterations", aggregate.empty() ? 1 : times.size()},
                                   {"real_time", seconds * 1e9},
                                   {"cpu_time", seconds * 1e9},
                                   {"time_unit", "ns"}})
        .as_object();
  };
  for (std::size_t i = 0; i < times.size(); ++i) {
    json::object& repetition = add("", times[i]);
    repetition["repetition_index"] = i;
    if (std::isfinite(family.bytes)) repetition["bytes_per_second"] = family.bytes / times[i];
  }
  if (times.size() < 2) return;
  const auto [mean, deviation] = moments_of(times);
  for (const auto& [aggregate, seconds] :
       {std::pair{"mean", mean}, {"median", median(times)}, {"stddev", deviation}}) {
    json::object& summary = add(aggregate, seconds);
    summary["aggregate_name"] = aggregate;
    summary["aggregate_unit"] = "time";
  }
}

json::object benchmark_context(const Report& report) {
  const ContextFields fields = flatten_context(report.context);
  json::object context{
      {"date", report.context_text("started")},
      {"host_name", field_or_empty(fields, "hosts")},
      {"executable", "fusedstep"},
      {"num_cpus", std::strtol(field_or_empty(fields, "machine.cpus").c_str(), nullptr, 10)},
      {"library_build_type", field_or_empty(fields, "build.type") == "Debug" ? "debug" : "release"},
      {"json_schema_version", 1}};
  for (const auto& [name, value] : fields) context.emplace(name, value);
  return context;
}

}  // namespace

Export format_benchmark(const std::vector<ReportFile>& files) {
  Export made;
  json::object context;
  std::vector<CaseKey> keys;
  std::map<CaseKey, Family> families;
  for_each_report(files, [&](const NamedReport& named) {
    made.planted.add(named.name, planted_flags(named.report));
    if (!named.report.complete) made.unfinished.push_back(named.name);
    if (context.empty()) context = benchmark_context(named.report);
    for (const CaseResult& result : named.report.cases) {
      const auto [place, is_new] = families.try_emplace(key_of(result));
      if (is_new) keys.push_back(place->first);
      place->second.add(result);
    }
  });
  json::array benchmarks;
  const std::vector<std::string> names = names_of(keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Family& family = families.at(keys[i]);
    if (family.launches.empty()) {
      made.left_out.push_back(names[i]);
    } else {
      if (family.is_wrong_or_failed) made.wrong_or_failed.push_back(names[i]);
      add_family(names[i], i - made.left_out.size(), family, benchmarks);
    }
  }
  if (!made.unfinished.empty()) context["unfinished"] = join_truncated(made.unfinished);
  if (!made.planted.empty()) context["planted"] = made.planted.clause();
  if (!made.wrong_or_failed.empty())
    context["wrong_or_failed"] = join_truncated(made.wrong_or_failed);
  made.text = format_json({{"context", std::move(context)}, {"benchmarks", std::move(benchmarks)}});
  return made;
}

}  // namespace fusedstep::results
