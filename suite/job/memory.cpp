#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>

#include <fmt/core.h>
#include <malloc.h>
#include <sys/resource.h>

#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/job/memory.hpp>

namespace fusedstep::suite {
namespace {

constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Returns the fewest bytes that are left in the control group `group` or in any above it. The page
/// cache counts as free.
double left_in_groups(const std::string& root, std::filesystem::path group, const char* limit_file,
                      const char* usage_file, const std::string& statistic) {
  double left = unlimited;
  for (bool top = false; !top; group = group.parent_path()) {
    top = !group.has_relative_path();
    const std::string folder = root + group.string() + '/';
    const auto cached = [&](const char* kind) {
      return read_counter(folder + "memory.stat", statistic + kind).value_or(0);
    };
    left = std::min(left, read_counter(folder + limit_file, "").value_or(unlimited) -
                              read_counter(folder + usage_file, "").value_or(0) +
                              cached("active_file") + cached("inactive_file"));
  }
  return left;
}

double host_bytes() {
  double left = 1024 * read_counter("/proc/meminfo", "MemAvailable:").value_or(unlimited);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::")) {
      left = std::min(left, left_in_groups("/sys/fs/cgroup", line.substr(3), "memory.max",
                                           "memory.current", ""));
    } else if (const std::size_t at = line.find(":memory:"); at != std::string::npos) {
      left = std::min(left,
                      left_in_groups("/sys/fs/cgroup/memory", line.substr(at + 8),
                                     "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"));
    }
  }
  return left;
}

double left_under_ulimit() {
  double left = unlimited;
  for (const auto& [resource, usage] :
       {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    left = std::min(left, static_cast<double>(limit.rlim_cur) -
                              1024 * read_counter("/proc/self/status", usage).value_or(0));
  }
  return left;
}

/// Returns the bytes that SLURM granted the job on this host. Some sites enforce that limit without
/// a control group.
double granted_bytes() {
  const auto number = [](const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::strtod(text, nullptr) : 0;
  };
  const double of_node = number("SLURM_MEM_PER_NODE");
  const double mebibytes =
      of_node > 0 ? of_node : number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE");
  return mebibytes > 0 ? mebibytes * (1 << 20) : unlimited;
}

}  // namespace

void release_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

double resident_bytes() {
  release_freed_memory();
  return 1024 * read_counter("/proc/self/status", "VmRSS:").value_or(0);
}

double peak_bytes_during(const std::function<void()>& work) {
  const bool was_reset = (std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good();
  work();
  return was_reset ? 1024 * read_counter("/proc/self/status", "VmHWM:").value_or(0) : 0;
}

std::optional<double> read_counter(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    char* end = nullptr;
    const double value = std::strtod(line.c_str() + key.size(), &end);
    if (end != line.c_str() + key.size()) return value;
  }
  return std::nullopt;
}

MemoryBudget::MemoryBudget(const Job& job, std::optional<double> limit) : ranks_(job.ranks()) {
  double resident = resident_bytes();
  double granted = granted_bytes();
  std::string pool = job.placement().host;
  const std::vector<double> all_resident = detail::gather(*ranks_.transport(), resident);
  const std::vector<std::string> hosts = ranks_.gather(pool);
  for (int rank = 0; rank < ranks_.size(); ++rank)
    granted -= hosts[rank] == pool ? all_resident[rank] : 0;
  pool_bytes_ = std::max(std::min(host_bytes(), granted), 0.0);
  process_bytes_ = left_under_ulimit();
  if (const std::optional<Gpu> gpu = job.gpu(); gpu && !job.executor().on_host()) {
    pool = gpu->label(pool);
    pool_bytes_ = static_cast<double>(gpu->free_bytes);
    process_bytes_ = unlimited;
    resident = 0;
  }
  if (limit && *limit - resident < process_bytes_) {
    process_bytes_ = std::max(*limit - resident, 0.0);
    process_limit_ = "--memory-limit";
  }
  pools_ = ranks_.gather(pool);
}

std::string MemoryBudget::shortage(double bytes) const {
  using results::format_bytes;
  const std::vector<double> wanted = detail::gather(*ranks_.transport(), bytes);
  const std::string& pool = pools_[ranks_.rank()];
  double together = 0;
  for (int rank = 0; rank < ranks_.size(); ++rank)
    together += pools_[rank] == pool ? wanted[rank] : 0;

  std::string mine;
  if (together > pool_bytes_) {
    mine = fmt::format("it needs {} of memory on {}, where {} is available", format_bytes(together),
                       pool, format_bytes(pool_bytes_));
  } else if (bytes > process_bytes_) {
    mine = fmt::format("it needs {} of memory in one process, where {} leaves {}",
                       format_bytes(bytes), process_limit_, format_bytes(process_bytes_));
  }
  for (const std::string& reason : ranks_.gather(mine)) {
    if (!reason.empty()) return reason;
  }
  return "";
}

}  // namespace fusedstep::suite
