#include <algorithm>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/job/gpu_survey.hpp>
#include <fusedstep/suite/launch/slurm.hpp>
#include <fusedstep/suite/sweep/sweep_devices.hpp>
#include <fusedstep/suite/text.hpp>

namespace fusedstep::suite {
namespace {

Device automatic_device(const Ranks& ranks, const std::string& launcher) {
  const DeviceRequest request = device_request("auto", launcher, 0);
  const GpuSurvey survey = survey_gpus(request);
  if (!survey.has_gpu && !gpus_are_hidden() && request.built.for_gpu(request.launcher) &&
      slurm::gpus_per_node() > 0)
    return Device::gpu;
  const DeviceChoice choice =
      settle_device(*ranks.transport(), host_name(), request, survey, gpu_opener(request));
  if (choice.gpu) close_gpu();  // In exclusive mode, the points could not open it otherwise.
  if (!choice.warning.empty()) ranks.print_from_root(choice.warning);
  return choice.device;
}

}  // namespace

std::string devices_of_sweep(const Ranks& ranks, const JobOptions& options) {
  const std::string asked = asked_devices(options);
  std::vector<std::string> names;
  for (const std::string_view name : split(asked, ",")) names.push_back(normalized_name(name));
  if (std::ranges::count(names, "auto") > 0) {
    const std::string chosen(to_string(automatic_device(ranks, options.kernel_launcher)));
    std::ranges::replace(names, std::string("auto"), chosen);
  }
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace fusedstep::suite
