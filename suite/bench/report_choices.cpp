#include <algorithm>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/suite/bench/report_choices.hpp>

namespace fusedstep::suite {

boost::json::object gather_choices(const Ranks& ranks, const Choices& mine) {
  std::map<std::string, boost::json::array> by_rank;
  detail::gather_serialized(*ranks.transport(), mine, [&](int rank, const Choices& theirs) {
    for (const auto& [name, value] : theirs) {
      by_rank[name].resize(ranks.size());
      by_rank[name][rank] = value;
    }
  });
  boost::json::object all;
  for (const auto& [name, values] : by_rank) {
    const bool agree = std::ranges::count(values, values.front()) == ranks.size();
    all[name] = agree ? values.front() : boost::json::value(values);
  }
  return all;
}

}  // namespace fusedstep::suite
