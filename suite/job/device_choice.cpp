#include <algorithm>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/device_choice.hpp>

namespace fusedstep::suite {
namespace {

/// Sets the launcher of a choice whose device is known, and what follows from it. `lack` is a
/// sentence if the rank has no usable GPU.
void settle_launcher(const DeviceRequest& request, const std::string& lack, DeviceChoice& choice) {
  const BuiltLaunchers& built = request.built;
  const bool on_gpu = choice.device == Device::gpu;
  choice.launcher = on_gpu ? built.for_gpu(request.launcher).value_or(KernelLauncher::plain)
                           : built.for_cpu(request.launcher);
  if (on_gpu) {
    choice.refusal = lack;
  } else if (request.kokkos_needs_gpu() && !lack.empty()) {
    if (request.launcher)
      choice.refusal = lack + ". A Kokkos with CUDA needs one even so; use --kernel-launcher plain";
    choice.launcher = KernelLauncher::plain;
  }
  const bool on_kokkos = choice.launcher == KernelLauncher::kokkos;
  choice.uses_cuda = on_kokkos ? built.kokkos_cuda : on_gpu;
  // Beside a plain CUDA stream, a Kokkos for the CPU still passes the regions of a step to tools.
  choice.starts_kokkos = on_kokkos || (on_gpu && built.kokkos && !built.kokkos_gpu);
}

}  // namespace

DeviceRequest device_request(const std::string& devices, const std::string& launcher,
                             int local_rank, const BuiltLaunchers& built) {
  const DeviceRequest request{
      .device = device_in(devices, local_rank), .launcher = built.parse(launcher), .built = built};
  if (request.device == Device::gpu && !built.for_gpu(request.launcher))
    results::bad_input("--device gpu: {}", built.explain_no_gpu_launcher(request.launcher));
  return request;
}

DeviceChoice settle_device(Transport& transport, const std::string& host,
                           const DeviceRequest& request, GpuSurvey survey, const OpenGpu& open) {
  DeviceChoice choice;
  for (const VisibleGpu& gpu : survey.gpus) choice.visible.push_back(gpu.id);
  if (survey.kokkos_chooses) survey.gpus.clear();
  choice.gpu = choose_gpu(transport, host, request.seeks_gpu(), survey.gpus, open);
  std::string lack;
  if (!choice.gpu && !survey.kokkos_chooses) {
    choice.why_no_gpu = survey.obstacle.empty() ? explain_no_gpu(survey.gpus) : survey.obstacle;
    lack = fmt::format("there is no usable GPU on {}: {}", host, choice.why_no_gpu);
  }

  const bool is_auto = !request.device;
  const auto first_lack = detail::first_text(transport, is_auto ? lack : "");
  const bool any_has_gpu =
      std::ranges::max(detail::gather(transport, is_auto && survey.has_gpu ? 1 : 0)) > 0;
  if (first_lack && any_has_gpu) {
    choice.warning = fmt::format("warning: --device auto takes the CPU, since {}{}",
                                 first_lack->where(), first_lack->text);
  }
  choice.device = request.device.value_or(first_lack ? Device::cpu : Device::gpu);
  settle_launcher(request, lack, choice);
  return choice;
}

}  // namespace fusedstep::suite
