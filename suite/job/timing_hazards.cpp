#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include <fmt/core.h>

#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/job/timing_hazards.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

/// The prefixes, in lower case, of the file names of tools that sample, trace or wrap calls.
constexpr auto profiler_files = std::to_array<std::string_view>({"libcaliper",
                                                                 "libdarshan",
                                                                 "libezt",
                                                                 "libgprofng",
                                                                 "libgp_collector",
                                                                 "libheaptrack",
                                                                 "libhpcrun",
                                                                 "libipm.",
                                                                 "libmap_sampler",
                                                                 "libmpip.",
                                                                 "libmpitrace",
                                                                 "libmps.",
                                                                 "libomptrace",
                                                                 "libprofiler.",
                                                                 "libscorep",
                                                                 "libtau",
                                                                 "libtoolsinjection",
                                                                 "libvt.",
                                                                 "librocprofiler_sdk_tool",
                                                                 "vgpreload"});

/// Returns the name of a profiler or debugger that is attached to this process, or an empty string.
std::string loaded_profiler() {
  if (has_kokkos_tool()) {
    const char* const named = std::getenv("KOKKOS_TOOLS_LIBS");
    return fmt::format("the Kokkos tool {}", named != nullptr ? named : "of this run");
  }
  if (const char* named = std::getenv("CUDA_INJECTION64_PATH"); named != nullptr && *named != '\0')
    return named;
  if (read_counter("/proc/self/status", "TracerPid:").value_or(0) > 0)
    return "a tracer or debugger";
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    std::string file = line.substr(line.rfind('/') + 1);
    if (std::ranges::any_of(profiler_files, [name = normalized_name(file)](auto start) {
          return name.starts_with(start);
        }))
      return file;
  }
  return "";
}

std::map<std::string, std::string> hazards_of_this_rank(const Job& job) {
  std::map<std::string, std::string> found;
  std::string fault = hazard_in_flags(build::flags);
  if (fault.empty() && kokkos_checks_bounds()) fault = "has a Kokkos that checks bounds";
  if (!fault.empty())
    found["debug_build"] =
        fmt::format("this is a debug build: it {}, which spoils the times", fault);
  if (job.is_dry_run()) return found;
  if (const std::string tool = loaded_profiler(); !tool.empty())
    found["profiler"] = fmt::format("a profiling tool is loaded, which spoils the times: {}", tool);
  if (job.placement().oversubscribed) {
    found["shared_cpus"] =
        "some CPUs have more than one thread to run, which spoils the times. Use fewer ranks or "
        "threads, bind each rank to more CPUs, and check OMP_PROC_BIND and OMP_PLACES";
  } else if (job.placement().wastes_cores) {
    found["shared_cores"] =
        "threads share the cores' hardware threads while other cores are idle, which spoils the "
        "times. Bind to whole cores, as srun --hint=nomultithread does";
  }
  return found;
}

}  // namespace

std::string hazard_in_flags(std::string_view flags) {
  std::string_view level = "-O0";
  for (const std::string_view flag : split(flags, " \t")) {
    if (flag.starts_with("-O")) level = flag;
    if (flag.starts_with("-fsanitize=") || flag.starts_with("-fprofile-generate") ||
        flag == "--coverage" || flag == "-pg" || flag == "-D_GLIBCXX_DEBUG")
      return fmt::format("was compiled with {}", flag);
  }
  const bool is_low = level == "-O0" || level == "-Og" || level == "-O1" || level == "-O";
  return is_low ? fmt::format("was compiled with {}", level) : "";
}

std::map<std::string, std::string> find_timing_hazards(const Job& job) {
  std::map<std::string, std::string> mine = hazards_of_this_rank(job);
  std::map<std::string, std::string> all;
  for (const char* name : {"debug_build", "profiler", "shared_cpus", "shared_cores"}) {
    if (const auto first = detail::first_text(*job.ranks().transport(), mine[name]))
      all[name] = first->where() + first->text;
  }
  return all;
}

}  // namespace fusedstep::suite
