#include <cstdlib>
#include <memory>
#include <stdexcept>

#include <hwloc.h>

#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {
namespace {

using HwlocTopology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

void check_hwloc(int status) {
  if (status != 0) throw std::runtime_error("hwloc cannot read the topology of this host");
}

/// hwloc's plug-ins find only I/O devices, and loading them takes longer than all the rest. Only
/// this variable turns them off. It is unset again, since MPI and child processes may want them.
HwlocTopology init_without_plugins() {
  constexpr const char* variable = "HWLOC_PLUGINS_PATH";
  const bool was_set = std::getenv(variable) != nullptr;
  if (!was_set) setenv(variable, "", 0);
  hwloc_topology_t topology = nullptr;
  const int status = hwloc_topology_init(&topology);
  if (!was_set) unsetenv(variable);
  check_hwloc(status);
  return {topology, &hwloc_topology_destroy};
}

HwlocTopology load_sockets_and_cores(const std::string& synthetic) {
  HwlocTopology owner = init_without_plugins();
  hwloc_topology* const topology = owner.get();
  if (!synthetic.empty()) check_hwloc(hwloc_topology_set_synthetic(topology, synthetic.c_str()));
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  // The x86 component would move this thread to each CPU in turn, to learn what Linux has told.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_PACKAGE, HWLOC_OBJ_CORE})
    hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
  check_hwloc(hwloc_topology_load(topology));
  return owner;
}

}  // namespace

CpuTopology::CpuTopology(const std::string& synthetic) {
  const HwlocTopology owner = load_sockets_and_cores(synthetic);
  hwloc_topology* const topology = owner.get();
  for (int i = 0; i < hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU); ++i) {
    hwloc_obj* const cpu = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, i);
    const hwloc_obj* socket = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, cpu);
    const hwloc_obj* core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    const auto number = static_cast<int>(cpu->os_index);
    const bool has_socket = socket != nullptr && socket->os_index != HWLOC_UNKNOWN_INDEX;
    const Location location{.socket = has_socket ? static_cast<int>(socket->os_index) : 0,
                            .core = core != nullptr ? hwloc_bitmap_first(core->cpuset) : number};
    locations_[number] = location;
    if (location.core == number) ++cores_;
  }
  // hwloc attaches the name to a socket, or to the machine if it knows of no sockets.
  for (hwloc_obj* part = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); part != nullptr;
       part = part->parent) {
    if (const char* name = hwloc_obj_get_info_by_name(part, "CPUModel")) model_ = name;
  }
}

CpuTopology::Location CpuTopology::locate(int cpu) const {
  const auto found = locations_.find(cpu);
  return found != locations_.end() ? found->second : Location{.socket = 0, .core = cpu};
}

int CpuTopology::count_cores(const std::set<int>& cpus) const {
  std::set<int> cores;
  for (const int cpu : cpus) cores.insert(locate(cpu).core);
  return static_cast<int>(cores.size());
}

std::map<int, std::set<int>> CpuTopology::sockets_of(const std::set<int>& cpus) const {
  std::map<int, std::set<int>> sockets;
  for (const int cpu : cpus) sockets[locate(cpu).socket].insert(cpu);
  return sockets;
}

bool CpuTopology::wastes_cores(const std::set<int>& cpus, int threads) const {
  const int used = count_cores(cpus);
  return used < std::ssize(cpus) && used < threads && threads <= count_cores();
}

const CpuTopology& host_topology() {
  static const CpuTopology topology("");
  return topology;
}

}  // namespace fusedstep::suite
