#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/kernels/core/serializer.hpp>
#include <fusedstep/suite/job/gpu_choice.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// Finds a maximum bipartite matching of ranks and GPUs by augmenting paths (Kuhn's algorithm), and
/// then spreads the ranks that are left over.
class GpuAssigner {
 public:
  explicit GpuAssigner(std::span<const GpuRequest> requests)
      : requests_(requests), assigned_(requests.size()) {}

  std::vector<std::optional<std::size_t>> assign() {
    for (std::size_t rank = 0; rank < requests_.size(); ++rank) {
      std::set<std::string> tried;
      if (requests_[rank].computes) assign_exclusively(rank, tried);
    }
    std::map<std::string, int> users;
    for (const auto& [gpu, rank] : owners_) users[gpu] = 1;
    for (const bool computes : {true, false}) {
      for (std::size_t rank = 0; rank < requests_.size(); ++rank) {
        const std::vector<std::string>& usable = requests_[rank].usable;
        if (requests_[rank].computes != computes || assigned_[rank] || usable.empty()) continue;
        const auto least = std::ranges::min_element(
            usable, {}, [&](const std::string& gpu) { return users[gpu]; });
        ++users[*least];
        assigned_[rank] = least - usable.begin();
      }
    }
    return assigned_;
  }

 private:
  /// Gives a rank a free GPU, or else one whose owner can move to another. Returns true if it did.
  bool assign_exclusively(std::size_t rank, std::set<std::string>& tried) {
    const std::vector<std::string>& usable = requests_[rank].usable;
    auto found = std::ranges::find_if(
        usable, [&](const std::string& gpu) { return !owners_.contains(gpu); });
    if (found == usable.end()) {
      found = std::ranges::find_if(usable, [&](const std::string& gpu) {
        return tried.insert(gpu).second && assign_exclusively(owners_.at(gpu), tried);
      });
    }
    if (found == usable.end()) return false;
    owners_[*found] = rank;
    assigned_[rank] = found - usable.begin();
    return true;
  }

  std::span<const GpuRequest> requests_;
  std::vector<std::optional<std::size_t>> assigned_;
  std::map<std::string, std::size_t> owners_;
};

/// Gathers the requests of this host's ranks, and returns this rank's index into `mine.usable`.
std::optional<std::size_t> index_for_this_rank(Transport& transport,
                                               const std::vector<std::string>& hosts,
                                               const GpuRequest& mine) {
  const std::vector<std::string> lists =
      detail::gather_text(transport, detail::serialize(std::pair(mine.computes, mine.usable)));
  std::vector<GpuRequest> requests;
  std::size_t local_rank = 0;
  for (int rank = 0; rank < transport.size(); ++rank) {
    if (hosts[rank] != hosts[transport.rank()]) continue;
    if (rank == transport.rank()) local_rank = requests.size();
    auto [computes, usable] =
        detail::deserialize<std::pair<bool, std::vector<std::string>>>(lists[rank]);
    requests.push_back({.computes = computes, .usable = std::move(usable)});
  }
  return assign_gpus(requests)[local_rank];
}

}  // namespace

std::vector<std::optional<std::size_t>> assign_gpus(std::span<const GpuRequest> requests) {
  return GpuAssigner(requests).assign();
}

std::optional<int> choose_gpu(Transport& transport, const std::string& host, bool computes,
                              std::vector<VisibleGpu>& visible, const OpenGpu& open) {
  const std::vector<std::string> hosts = detail::gather_text(transport, host);
  std::optional<int> opened;
  for (int failed = 1; failed > 0; failed = std::ranges::max(detail::gather(transport, failed))) {
    GpuRequest mine{.computes = computes, .usable = {}};
    std::vector<int> numbers;
    for (int number = 0; number < std::ssize(visible); ++number) {
      // A GPU that is open is kept, since in exclusive mode no other rank could take it over.
      if (!visible[number].fault.empty() || number != opened.value_or(number)) continue;
      mine.usable.push_back(visible[number].id);
      numbers.push_back(number);
    }
    const std::optional<std::size_t> index = index_for_this_rank(transport, hosts, mine);
    failed = 0;
    if (opened || !index) continue;
    const int number = numbers[*index];
    visible[number].fault = open(number);
    failed = visible[number].fault.empty() ? 0 : 1;
    if (failed == 0) opened = number;
  }
  return opened;
}

void rule_out_by_variables(const KokkosGpuVariables& told, std::vector<VisibleGpu>& visible) {
  if (visible.empty()) return;
  std::vector<std::size_t> allowed(visible.size());
  std::iota(allowed.begin(), allowed.end(), 0);
  const auto rule_out_others = [&](const char* variable) {
    for (std::size_t number = 0; number < visible.size(); ++number) {
      if (visible[number].fault.empty() && std::ranges::count(allowed, number) == 0)
        visible[number].fault = fmt::format("is left out by {}", variable);
    }
  };
  if (told.visible_devices) {
    allowed.clear();
    for (const std::string_view number : split(*told.visible_devices, ","))
      allowed.push_back(parse_count(number, "KOKKOS_VISIBLE_DEVICES", 0, visible.size() - 1));
    rule_out_others("KOKKOS_VISIBLE_DEVICES");
  }
  if (told.device_id) {
    allowed = {allowed[parse_count(*told.device_id, "KOKKOS_DEVICE_ID", 0, allowed.size() - 1)]};
    rule_out_others("KOKKOS_DEVICE_ID");
  }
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

std::string warn_of_isolation(std::span<const RankGpus> ranks) {
  std::map<std::string_view, std::vector<std::size_t>> on_gpus_by_host;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (!ranks[rank].used.empty()) on_gpus_by_host[ranks[rank].host].push_back(rank);
  }
  for (const auto& [host, local] : on_gpus_by_host) {
    for (const std::size_t rank : local) {
      const RankGpus& mine = ranks[rank];
      const auto hidden = std::ranges::find_if(local, [&](std::size_t other) {
        const RankGpus& theirs = ranks[other];
        return theirs.used != mine.used && std::ranges::count(mine.visible, theirs.used) == 0 &&
               (mine.device_files.empty() || mine.device_files != theirs.device_files);
      });
      if (hidden == local.end()) continue;
      return fmt::format(
          "warning: on {}, rank {} is kept from the GPU of rank {}, as under SLURM's "
          "--gpus-per-task. NCCL and a CUDA-aware MPI then fail with 'invalid device ordinal', so "
          "--transport auto and mpi copy through host memory, which is slower. Ask for "
          "--gpus-per-node, or give srun --gpu-bind=none",
          host, rank, *hidden);
    }
  }
  return "";
}

}  // namespace fusedstep::suite
