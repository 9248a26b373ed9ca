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

std::string describe_weight_mismatch(const Job& job, const Model& model,
                                     const std::vector<std::string>& digests) {
  const Ranks& ranks = job.ranks();
  std::map<std::string, std::vector<int>> ranks_by_digest;
  const auto agree_on_first = [&](std::size_t tensors) {
    const std::string joined = fmt::to_string(fmt::join(std::span(digests).first(tensors), ""));
    ranks_by_digest.clear();
    int rank = 0;
    for (const std::string& theirs : ranks.gather(digest_of(joined)))
      ranks_by_digest[theirs].push_back(rank++);
    return ranks_by_digest.size() == 1;
  };
  if (agree_on_first(digests.size())) return "";
  std::vector<int> majority;
  bool is_tie = false;
  for (const auto& [digest, group] : ranks_by_digest) {
    is_tie = group.size() == majority.size() || (is_tie && group.size() < majority.size());
    if (group.size() > majority.size()) majority = group;
  }

  // A bisection finds the first tensor that differs, so that each rank sends only a few digests.
  std::size_t same = 0;
  for (std::size_t differing = digests.size(); same + 1 < differing;) {
    const std::size_t tried = (same + differing) / 2;
    (agree_on_first(tried) ? same : differing) = tried;
  }
  const std::vector<std::string> hosts = ranks.gather(job.placement().host);
  std::vector<std::string> suspects;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (is_tie || !std::ranges::binary_search(majority, rank))
      suspects.push_back(fmt::format("rank {} on {}", rank, hosts[rank]));
  }
  const std::string& tensor = model.tensors[same].name;
  if (is_tie) {
    return fmt::format("the weights differ, first in {}, with no majority among {}", tensor,
                       fmt::join(suspects, ", "));
  }
  return fmt::format("the weights of {} differ from those of the other {} ranks, first in {}",
                     fmt::join(suspects, ", "), majority.size(), tensor);
}

}  // namespace fusedstep::suite
