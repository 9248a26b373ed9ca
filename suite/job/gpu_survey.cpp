#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include <fmt/format.h>
#include <unistd.h>

#include <fusedstep/kernels/runtime/cuda_status.hpp>
#include <fusedstep/suite/job/gpu_survey.hpp>
#include <fusedstep/suite/job/kokkos_runtime.hpp>

namespace fusedstep::suite {
namespace {

std::optional<std::string> environment_value(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

GpuSurvey survey_cuda() {
  if (gpus_are_hidden()) return {.obstacle = "CUDA_VISIBLE_DEVICES hides every GPU"};
  GpuSurvey survey{.gpus = visible_gpus(), .has_gpu = true};
  if (!survey.gpus.empty()) return survey;
  survey.obstacle = detail::cuda_driver_obstacle();
  const std::optional<std::string> narrowed = environment_value("CUDA_VISIBLE_DEVICES");
  if (narrowed) survey.obstacle += fmt::format(" (CUDA_VISIBLE_DEVICES is '{}')", *narrowed);
  survey.has_gpu = driver_may_have_gpu() || !usable_device_files().empty();
  return survey;
}

void rule_out_older_than_kokkos(std::vector<VisibleGpu>& gpus) {
  const int built_for = kokkos_cuda_architecture();
  for (VisibleGpu& gpu : gpus) {
    if (!gpu.fault.empty() || gpu.architecture >= built_for) continue;
    gpu.fault =
        fmt::format("is sm_{}, but this build's Kokkos is for sm_{}", gpu.architecture, built_for);
  }
}

}  // namespace

GpuSurvey survey_gpus(const DeviceRequest& request) {
  const std::optional<KernelLauncher> launcher = request.built.for_gpu(request.launcher);
  if (!launcher) {
    return {.obstacle = request.built.explain_no_gpu_launcher(request.launcher),
            .has_gpu = request.seeks_gpu() && !gpus_are_hidden() && !usable_device_files().empty()};
  }
  if (!request.seeks_gpu() && !request.kokkos_needs_gpu())
    return {.obstacle = fmt::format("--device {} looks for none", to_string(*request.device))};
  // Only CUDA's GPUs can be listed.
  if (launcher == KernelLauncher::kokkos && !request.built.kokkos_cuda)
    return {.has_gpu = true, .kokkos_chooses = true};

  GpuSurvey survey = survey_cuda();
  if (survey.gpus.empty()) return survey;
  const KokkosGpuVariables told{.device_id = environment_value("KOKKOS_DEVICE_ID"),
                                .visible_devices = environment_value("KOKKOS_VISIBLE_DEVICES")};
  if (launcher == KernelLauncher::plain) {
    rule_out_by_variables(told, survey.gpus);
  } else {
    rule_out_older_than_kokkos(survey.gpus);
    survey.kokkos_chooses =
        told.device_id || told.visible_devices || environment_value("KOKKOS_MAP_DEVICE_ID_BY");
  }
  return survey;
}

OpenGpu gpu_opener(const DeviceRequest& request) {
  const bool is_plain = request.built.for_gpu(request.launcher) == KernelLauncher::plain;
  return [is_plain](int number) {
    std::string fault = open_gpu(number);
    if (!fault.empty() || !is_plain) return fault;
    fault = detail::plain_cuda_obstacle();
    if (!fault.empty()) close_gpu();
    return fault;
  };
}

std::vector<std::string> usable_device_files() {
  constexpr std::string_view stem = "/dev/nvidia";
  std::vector<std::string> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/dev", unreadable)) {
    const std::string& path = entry.path().native();
    if (path.starts_with(stem) && path.size() > stem.size() &&
        path.find_first_not_of("0123456789", stem.size()) == std::string::npos &&
        access(path.c_str(), R_OK | W_OK) == 0)
      found.push_back(path);
  }
  std::ranges::sort(found);
  return found;
}

bool gpus_are_hidden() {
  const std::optional<std::string> list = environment_value("CUDA_VISIBLE_DEVICES");
  return list && (list->empty() || list->starts_with('-'));
}

}  // namespace fusedstep::suite
