#include <cstdlib>
#include <ctime>
#include <fstream>
#include <initializer_list>

#include <fmt/chrono.h>
#include <sys/utsname.h>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/results/planted.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/job/cpus.hpp>
#include <fusedstep/suite/job/knobs.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/job/timing_hazards.hpp>
#include <fusedstep/suite/job/topology.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

/// Finds the first line of a file that starts with `key`, and returns its text between `open` and
/// `close`. Returns "unknown" if there is no such line.
std::string read_field(const char* path, std::string_view key, std::string_view open, char close) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t at = line.find(open);
    if (!line.starts_with(key) || at == std::string::npos) continue;
    line.erase(0, at + open.size());
    return line.substr(0, line.find(close));
  }
  return "unknown";
}

/// Returns those of the named environment variables that are set. No others are recorded, since the
/// environment may hold secrets.
json::object variables(std::initializer_list<const char*> names) {
  json::object found;
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) found[name] = value;
  }
  return found;
}

std::string cuda_version(int code) { return fmt::format("{}.{}", code / 1000, code % 1000 / 10); }

json::object describe_tuning(const Job& job) {
  json::object tuning{{"chunk_size", job.is_dry_run() ? 0 : job.executor().chunk_size()},
                      {"bucket_bytes", job.options().bucket_bytes}};
  for (const Knob& knob : knobs()) {
    if (knob.is_changed(job.options())) tuning.emplace(knob.name, knob.get(job.options()));
  }
  tuning.erase("simd");  // The instruction set may differ by rank, so `describe_ranks` records it.
  return tuning;
}

json::object describe_build() {
  return {{"version", build::version},
          {"type", build::type},
          {"compiler", build::compiler},
          {"flags", build::flags},
          {"kokkos", build::kokkos},
          {"kokkos_backends", build::kokkos_backends},
          {"cuda", build::cuda},
          {"cuda_architectures", build::cuda_architectures},
          {"mpi", mpi_library()},
          {"hdf5", checkpoint::hdf5_library()},
          {"nccl", detail::nccl_build_version()}};
}

json::object describe_machine(const Job& job) {
  utsname system{};
  uname(&system);
  const double kibibytes = read_counter("/proc/meminfo", "MemTotal:").value_or(0);
  json::object machine{
      {"host", job.placement().host},
      {"cpu", host_topology().model()},
      {"architecture", std::string(system.machine)},
      {"cpus", host_topology().count_cpus()},
      {"memory_bytes", 1024 * static_cast<std::int64_t>(kibibytes)},
      {"huge_pages", read_field("/sys/kernel/mm/transparent_hugepage/enabled", "", "[", ']')},
      {"os", read_field("/etc/os-release", "PRETTY_NAME", "\"", '"')},
      {"kernel", std::string(system.release)}};
  if (const std::optional<Gpu> gpu = job.gpu()) {
    machine["gpu"] = gpu->name;
    machine["gpu_memory_bytes"] = gpu->bytes;
    machine["gpu_driver"] = read_field("/sys/module/nvidia/version", "", "", '\n');
    machine["cuda_driver"] = cuda_version(gpu->driver);
    machine["cuda_runtime"] = cuda_version(gpu->runtime);
  }
  return machine;
}

std::string auto_transport(const Job& job) {
  if (job.ranks().size() == 1) return "none";
  return job.devices().transport == "auto" ? "shm" : job.devices().transport;
}

json::array describe_ranks(const Job& job) {
  const Placement& placement = job.placement();
  json::object mine{{"rank", job.ranks().rank()},
                    {"host", placement.host},
                    {"cpus", format_cpus(placement.cpus)},
                    {"threads", placement.threads},
                    {"oversubscribed", placement.oversubscribed},
                    {"device", to_string(job.device())},
                    {"kernel_launcher", to_string(job.kernel_launcher())},
                    {"simd", job.is_dry_run() ? "unknown" : job.executor().simd()}};
  if (!placement.thread_cpus.empty()) {
    json::array& each = mine["thread_cpus"].emplace_array();
    for (const std::set<int>& cpus : placement.thread_cpus) each.emplace_back(format_cpus(cpus));
  }
  if (const std::optional<Gpu> gpu = job.gpu(); gpu && job.device() == Device::gpu) {
    mine["gpu"] = gpu->name;
    mine["gpu_id"] = gpu->id;
  }
  json::array all;
  for (const std::string& text : job.ranks().gather(results::format_json(mine))) {
    all.push_back(results::parse_json(text, "a rank's description", results::Syntax::strict));
  }
  return all;
}

}  // namespace

json::object describe_context(const Job& job, const std::vector<std::string>& command) {
  json::object warnings;
  for (const auto& [name, text] : find_timing_hazards(job)) warnings[name] = text;
  if (job.options().faulty_rank)
    warnings[results::planted_fault_warning] = "--plant-fault makes results wrong on purpose";
  json::object context{
      {"command", json::array(command.begin(), command.end())},
      {"commit", build::commit},
      {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
      {"seed", std::to_string(job.options().seed)},
      {"build", describe_build()},
      {"machine", describe_machine(job)},
      {"tuning", describe_tuning(job)},
      {"ranks", describe_ranks(job)},
      {"warnings", warnings},
      {"auto_transport", auto_transport(job)},
      {"slurm", variables({"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_JOB_NAME",
                           "SLURM_JOB_PARTITION", "SLURM_JOB_NODELIST", "SLURM_NTASKS",
                           "SLURM_CPUS_PER_TASK", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID",
                           "SLURM_JOB_ACCOUNT", "SLURM_JOB_QOS", "SLURM_RESTART_COUNT"})},
      {"environment",
       variables({"OMP_NUM_THREADS",      "OMP_PROC_BIND",    "OMP_PLACES",
                  "OMP_WAIT_POLICY",      "GOMP_SPINCOUNT",   "KOKKOS_TOOLS_LIBS",
                  "CUDA_VISIBLE_DEVICES", "OMPI_MCA_pml",     "OMPI_MCA_btl",
                  "OMPI_MCA_coll",        "UCX_TLS",          "FI_PROVIDER",
                  "LD_PRELOAD",           "NCCL_ALGO",        "NCCL_PROTO",
                  "NCCL_P2P_DISABLE",     "NCCL_SHM_DISABLE", "NCCL_IB_DISABLE",
                  "NCCL_SOCKET_IFNAME",   "LOADEDMODULES",    "FUSEDSTEP_LINK_RATE"})}};
  // A job that cannot use NCCL must not load it.
  if (!job.is_dry_run() && job.devices().nccl_obstacle.empty())
    context["loaded_nccl"] = nccl_library();
  if (!job.options().label.empty()) context["label"] = job.options().label;
  if (!job.options().run_id.empty()) context["run_id"] = job.options().run_id;
  if (!job.options().profile.empty()) {
    context["profile"] = {{"path", job.options().profile},
                          {"digest", job.options().profile_digest}};
  }
  return results::redacted(std::move(context)).as_object();
}

}  // namespace fusedstep::suite
