#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/job/gpu_choice.hpp>

namespace fusedstep::suite {
namespace {

class GpuDealer {
 public:
  explicit GpuDealer(std::span<const GpuSeeker> seekers)
      : seekers_(seekers), places_(seekers.size()) {}

  std::vector<std::optional<std::size_t>> deal() {
    for (std::size_t rank = 0; rank < seekers_.size(); ++rank) {
      std::set<std::string> tried;
      if (seekers_[rank].computes) give_own(rank, tried);
    }
    std::map<std::string, int> users;
    for (const auto& [gpu, rank] : owners_) users[gpu] = 1;
    for (const bool computes : {true, false}) {
      for (std::size_t rank = 0; rank < seekers_.size(); ++rank) {
        const std::vector<std::string>& usable = seekers_[rank].usable;
        if (seekers_[rank].computes != computes || places_[rank] || usable.empty()) continue;
        const auto least = std::ranges::min_element(
            usable, {}, [&](const std::string& gpu) { return users[gpu]; });
        ++users[*least];
        places_[rank] = least - usable.begin();
      }
    }
    return places_;
  }

 private:
  /// Takes a free GPU, or else one whose owner can move to another.
  bool give_own(std::size_t rank, std::set<std::string>& tried) {
    const std::vector<std::string>& usable = seekers_[rank].usable;
    auto found = std::ranges::find_if(
        usable, [&](const std::string& gpu) { return !owners_.contains(gpu); });
    if (found == usable.end()) {
      found = std::ranges::find_if(usable, [&](const std::string& gpu) {
        return tried.insert(gpu).second && give_own(owners_.at(gpu), tried);
      });
    }
    if (found == usable.end()) return false;
    owners_[*found] = rank;
    places_[rank] = found - usable.begin();
    return true;
  }

  std::span<const GpuSeeker> seekers_;
  std::vector<std::optional<std::size_t>> places_;
  std::map<std::string, std::size_t> owners_;
};

/// Collective. A place in `mine.usable`.
std::optional<std::size_t> own_place(Transport& transport, const std::vector<std::string>& hosts,
                                     const GpuSeeker& mine) {
  const std::vector<std::string> offers = detail::gather_text(
      transport, fmt::format("{:d} {}", mine.computes, fmt::join(mine.usable, " ")));
  std::vector<GpuSeeker> seekers;
  std::size_t local_rank = 0;
  for (int rank = 0; rank < transport.size(); ++rank) {
    if (hosts[rank] != hosts[transport.rank()]) continue;
    if (rank == transport.rank()) local_rank = seekers.size();
    std::istringstream words(offers[rank].substr(1));
    seekers.push_back({offers[rank][0] == '1', {std::istream_iterator<std::string>(words), {}}});
  }
  return deal_gpus(seekers)[local_rank];
}

}  // namespace

std::vector<std::optional<std::size_t>> deal_gpus(std::span<const GpuSeeker> seekers) {
  return GpuDealer(seekers).deal();
}

std::optional<int> choose_gpu(Transport& transport, const std::string& host, bool computes,
                              std::vector<VisibleGpu>& visible, const OpenGpu& open) {
  const std::vector<std::string> hosts = detail::gather_text(transport, host);
  std::optional<int> opened;
  for (int failed = 1; failed > 0; failed = std::ranges::max(detail::gather(transport, failed))) {
    GpuSeeker mine{computes, {}};
    std::vector<int> numbers;
    for (int number = 0; number < std::ssize(visible); ++number) {
      // A GPU that is open is kept, since in exclusive mode no other rank could take it over.
      if (!visible[number].fault.empty() || number != opened.value_or(number)) continue;
      mine.usable.push_back(visible[number].id);
      numbers.push_back(number);
    }
    const std::optional<std::size_t> place = own_place(transport, hosts, mine);
    failed = 0;
    if (opened || !place) continue;
    const int number = numbers[*place];
    visible[number].fault = open(number);
    failed = visible[number].fault.empty() ? 0 : 1;
    if (failed == 0) opened = number;
  }
  return opened;
}

std::string explain_no_gpu(std::span<const VisibleGpu> visible) {
  std::vector<std::string> faults;
  for (const VisibleGpu& gpu : visible)
    faults.push_back(fmt::format("GPU {} ({}) {}", faults.size(), gpu.name, gpu.fault));
  return faults.empty() ? "none is visible" : fmt::to_string(fmt::join(faults, "; "));
}

std::string warn_of_sharing(std::span<const std::string> gpus) {
  std::map<std::string, std::vector<std::size_t>> users;
  for (std::size_t rank = 0; rank < gpus.size(); ++rank) {
    if (!gpus[rank].empty()) users[gpus[rank]].push_back(rank);
  }
  std::erase_if(users, [](const auto& entry) { return entry.second.size() < 2; });
  if (users.empty()) return "";
  const auto& [gpu, ranks] =
      *std::ranges::min_element(users, {}, [](const auto& entry) { return entry.second[0]; });
  return fmt::format(
      "warning: ranks {} share {}{}, which spoils the times. Start one rank for each GPU, or "
      "give the others --device cpu",
      fmt::join(ranks, ", "), gpu, users.size() > 1 ? ", and others share too" : "");
}

}  // namespace fusedstep::suite
