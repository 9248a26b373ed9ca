#include <vector>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {
namespace {

Tuning tuning_for(Device device, const JobOptions& options) {
  Tuning tuning = options.tuning;
  // If `--device` is a list, `--simd` applies only to the ranks on CPUs.
  if (device != Device::cpu && options.device.find(',') != std::string::npos) tuning.simd = "auto";
  return tuning;
}

Executor make_executor(const DeviceChoice& choice, const Tuning& tuning) {
  if (choice.device == Device::emulated) return Executor::emulated_gpu(tuning);
  const bool on_gpu = choice.device == Device::gpu;
  if (choice.launcher == KernelLauncher::kokkos)
    return on_gpu ? Executor::preferred(tuning) : Executor::host(tuning);
  return on_gpu ? Executor::cuda(create_stream(), tuning) : Executor::openmp(tuning);
}

JobOptions own_options(const Job& whole, const std::string& simd) {
  JobOptions options = whole.options();
  options.tuning.simd = simd;
  options.faulty_rank.reset();
  if (whole.options().faulty_rank == whole.ranks().rank()) options.faulty_rank = 0;
  return options;
}

}  // namespace

std::string asked_devices(const JobOptions& options) {
  const std::string& simd = options.tuning.simd;
  return options.device == "auto" && simd != "auto" && simd != "portable" ? "cpu" : options.device;
}

std::string known_transport(std::string_view name) {
  struct Row {
    std::string_view name;
  };
  static constexpr Row transports[] = {{"auto"}, {"mpi"}, {"shm"}, {"nccl"}};
  return std::string(detail::find_named(transports, name, "transport").name);
}

Job::Job(const Ranks& ranks, const JobOptions& options)
    : ranks_(ranks),
      options_(options),
      placement_(find_placement(ranks, options.threads)),
      choice_(
          choose_device(ranks, placement_.host, asked_devices(options), options.kernel_launcher)),
      executor_(start_launcher()),
      devices_(gather_devices(ranks, placement_.host, choice_, executor())),
      oversubscribed_(ranks.max(placement_.oversubscribed ? 1 : 0) > 0) {}

Job::Job(const Job& whole, const Ranks& alone, const std::string& simd)
    : ranks_(alone),
      options_(own_options(whole, simd)),
      placement_(whole.placement()),
      choice_(whole.choice_),
      executor_(whole.executor().with_tuning(tuning_for(choice_.device, options_))),
      devices_(gather_devices(alone, placement_.host, choice_, executor())),
      oversubscribed_(placement_.oversubscribed) {}

Job::Job(const Job& base, JobOptions options)
    : ranks_(base.ranks_),
      options_(std::move(options)),
      placement_(base.placement_),
      choice_(base.choice_),
      devices_(base.devices_),
      oversubscribed_(base.oversubscribed_) {
  ranks_.run_or_fail_all([&] {
    executor_ = base.executor().with_tuning(tuning_for(choice_.device, options_));
    require_transport(options_.transport);
  });
  if (options_.transport != "auto") devices_.transport = options_.transport;
}

Job::Job(const JobOptions& options, const Ranks& ranks)
    : ranks_(ranks),
      options_(options),
      placement_{
          .host = host_name(), .cpus = allowed_cpus(), .threads = std::max(options.threads, 1)},
      choice_(planned_choice(options.device, options.kernel_launcher, 0)),
      devices_{.kind = std::string(to_string(choice_.device)),
               .launcher = std::string(to_string(choice_.launcher))},
      oversubscribed_(false) {}

std::optional<Gpu> Job::gpu() const {
  return choice_.uses_cuda ? std::optional(current_gpu()) : std::nullopt;
}

const std::shared_ptr<Transport>& Job::transport(const std::string& asked) const {
  const std::string& name = asked == "auto" ? devices_.transport : asked;
  std::shared_ptr<Transport>& cached = transports_[name];
  if (cached != nullptr) return cached;
  return cached =
             name == "nccl"
                 ? nccl_transport(ranks_.transport(), executor(), {.timeout = options_.timeout})
                 : ranks_.open_transport(name, options_.pipeline_chunk, devices_.always_stages);
}

void Job::require_transport(const std::string& name) const {
  if (name == "nccl" && !devices_.nccl_obstacle.empty())
    results::bad_input("the transport nccl cannot be used: {}", devices_.nccl_obstacle);
}

Executor Job::start_launcher() {
  std::vector<Executor> chosen;
  ranks_.run_or_fail_all([&] {
    if (options_.faulty_rank >= ranks_.size()) {
      results::bad_input("--plant-fault: the last rank of this job is {}", ranks_.size() - 1);
    }
    set_openmp_threads(placement_.threads);
    if (choice_.starts_kokkos) kokkos_.emplace(placement_.threads, choice_.gpu);
    placement_.threads = detail::any_host_executor().concurrency();
    chosen.push_back(make_executor(choice_, tuning_for(choice_.device, options_)));
  });
  record_thread_binding(ranks_, placement_);
  return chosen.front();
}

}  // namespace fusedstep::suite
