#include <algorithm>

#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/store/split_launches.hpp>

namespace fusedstep::results {

void split_launches(NamedReport named, const std::function<void(const NamedReport&)>& take) {
  constexpr std::size_t max_launches = 1000;
  const json::value stated = member_at(named.report.context, "sweep/launches");
  const std::size_t count = stated.is_int64() ? stated.get_int64() : 0;
  const auto has_all = [&](const CaseResult& result) { return result.samples.size() == count; };
  if (count < 2 || count > max_launches || std::ranges::none_of(named.report.cases, has_all)) {
    take(named);
    return;
  }
  named.report.context.emplace("run_id", named.name);
  const std::vector<CaseResult> whole = named.report.cases;
  for (std::size_t launch = 0; launch < count; ++launch) {
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if (!has_all(whole[i])) continue;
      CaseResult& result = named.report.cases[i];
      result.samples = {whole[i].samples[launch]};
      result.metrics["time"].value = result.samples[0];
      for (const auto& [role, op] : whole[i].interleaved_ops) {
        if (op.samples.size() == count) result.interleaved_ops[role].samples = {op.samples[launch]};
      }
    }
    take(named);
  }
}

}  // namespace fusedstep::results
