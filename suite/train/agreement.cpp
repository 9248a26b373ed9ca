#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/text_digest.hpp>
#include <fusedstep/suite/train/agreement.hpp>

namespace fusedstep::suite {

std::vector<std::string> digests_of(const Executor& executor, std::span<const Tensor> tensors) {
  std::vector<std::string> digests;
  for (const Tensor& tensor : tensors) digests.push_back(digest_of(executor, {&tensor, 1}));
  return digests;
}

std::string find_dissent(const Job& job, const Model& model,
                         const std::vector<std::string>& digests) {
  const Ranks& ranks = job.ranks();
  std::map<std::string, std::vector<int>> camps;
  const auto agree_on_first = [&](std::size_t tensors) {
    const std::string joined = fmt::to_string(fmt::join(std::span(digests).first(tensors), ""));
    camps.clear();
    int rank = 0;
    for (const std::string& theirs : ranks.gather(digest_of(joined)))
      camps[theirs].push_back(rank++);
    return camps.size() == 1;
  };
  if (agree_on_first(digests.size())) return "";
  std::vector<int> most;
  bool is_tie = false;
  for (const auto& [digest, camp] : camps) {
    is_tie = camp.size() == most.size() || (is_tie && camp.size() < most.size());
    if (camp.size() > most.size()) most = camp;
  }

  std::size_t same = 0;
  for (std::size_t differing = digests.size(); same + 1 < differing;) {
    const std::size_t tried = (same + differing) / 2;
    (agree_on_first(tried) ? same : differing) = tried;
  }
  const std::vector<std::string> hosts = ranks.gather(job.placement().host);
  std::vector<std::string> odd;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (is_tie || !std::ranges::binary_search(most, rank))
      odd.push_back(fmt::format("rank {} on {}", rank, hosts[rank]));
  }
  const std::string& tensor = model.tensors[same].name;
  if (is_tie) {
    return fmt::format("the weights differ, first in {}, with no majority among {}", tensor,
                       fmt::join(odd, ", "));
  }
  return fmt::format("the weights of {} differ from those of the other {} ranks, first in {}",
                     fmt::join(odd, ", "), most.size(), tensor);
}

}  // namespace fusedstep::suite
