#include <vector>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {
namespace {

Executor executor_for(Device device, const JobOptions& options) {
  if (device == Device::cpu) return Executor::host(options.tuning);
  Tuning tuning = options.tuning;
  // If `--device` is a list, `--simd` applies only to the ranks on CPUs.
  if (options.device.find(',') != std::string::npos) tuning.simd = "auto";
  return device == Device::gpu ? Executor::preferred(tuning) : Executor::emulated_gpu(tuning);
}

JobOptions own_options(const Job& whole, const std::string& simd) {
  JobOptions options = whole.options();
  options.tuning.simd = simd;
  options.faulty_rank.reset();
  if (whole.options().faulty_rank == whole.ranks().rank()) options.faulty_rank = 0;
  return options;
}

}  // namespace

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
      choice_(choose_device(ranks, placement_.host, options.device)),
      executor_(start_kokkos()),
      devices_(gather_devices(ranks, placement_.host, choice_.device, executor())),
      oversubscribed_(ranks.max(placement_.oversubscribed ? 1 : 0) > 0) {}

Job::Job(const Job& whole, const Ranks& alone, const std::string& simd)
    : ranks_(alone),
      options_(own_options(whole, simd)),
      placement_(whole.placement()),
      choice_(whole.choice_),
      executor_(executor_for(choice_.device, options_)),
      devices_(gather_devices(alone, placement_.host, choice_.device, executor())),
      oversubscribed_(placement_.oversubscribed) {}

Job::Job(const Job& base, JobOptions options)
    : ranks_(base.ranks_),
      options_(std::move(options)),
      placement_(base.placement_),
      choice_(base.choice_),
      devices_(base.devices_),
      oversubscribed_(base.oversubscribed_) {
  ranks_.run_or_fail_all([&] {
    executor_ = executor_for(choice_.device, options_);
    require_transport(options_.transport);
  });
  if (options_.transport != "auto") devices_.transport = options_.transport;
}

Job::Job(const JobOptions& options, const Ranks& ranks)
    : ranks_(ranks),
      options_(options),
      placement_{
          .host = host_name(), .cpus = allowed_cpus(), .threads = std::max(options.threads, 1)},
      choice_{.device = device_in(options.device, 0, has_gpu_backend())},
      devices_{.kind = std::string(to_string(choice_.device))},
      oversubscribed_(false) {}

const std::shared_ptr<Transport>& Job::transport(const std::string& asked) const {
  const std::string& name = asked == "auto" ? devices_.transport : asked;
  std::shared_ptr<Transport>& cached = transports_[name];
  if (cached != nullptr) return cached;
  return cached = name == "nccl" ? nccl_transport(ranks_.transport(), executor(),
                                                  {.timeout = options_.timeout})
                                 : ranks_.open_transport(name, options_.pipeline_chunk);
}

void Job::require_transport(const std::string& name) const {
  if (name == "nccl" && !devices_.nccl_obstacle.empty())
    results::bad_input("the transport nccl cannot be used: {}", devices_.nccl_obstacle);
}

Executor Job::start_kokkos() {
  std::vector<Executor> chosen;
  ranks_.run_or_fail_all([&] {
    if (options_.faulty_rank >= ranks_.size()) {
      results::bad_input("--plant-fault: the last rank of this job is {}", ranks_.size() - 1);
    }
    kokkos_.emplace(placement_.threads, choice_.gpu);
    placement_.threads = Executor::host().concurrency();
    chosen.push_back(executor_for(choice_.device, options_));
  });
  record_thread_binding(ranks_, placement_);
  return chosen.front();
}

}  // namespace fusedstep::suite
