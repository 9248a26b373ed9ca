#include <vector>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {
namespace {

Executor choose_executor(const JobOptions& options) {
  const std::string& device = options.device;
  if (device == "cpu") return Executor::host(options.tuning);
  if (device != "gpu" && device != "auto") {
    results::bad_input("unknown device '{}'; choose from cpu, gpu, auto", device);
  }
  Executor executor = Executor::preferred(options.tuning);
  if (device == "gpu" && executor.on_host()) {
    results::bad_input("--device gpu: this build's Kokkos has no GPU back end, only {}",
                       build::kokkos_backends);
  }
  return executor;
}

JobOptions own_options(const Job& whole, const std::string& simd) {
  JobOptions options = whole.options();
  options.tuning.simd = simd;
  options.faulty_rank.reset();
  if (whole.options().faulty_rank == whole.ranks().rank()) options.faulty_rank = 0;
  return options;
}

}  // namespace

Job::Job(const Ranks& ranks, const JobOptions& options)
    : ranks_(ranks),
      options_(options),
      placement_(find_placement(ranks, options.threads)),
      executor_(start_kokkos()),
      all_on_host_(ranks.max(executor_.on_host() ? 0 : 1) == 0),
      oversubscribed_(ranks.max(placement_.oversubscribed ? 1 : 0) > 0) {}

Job::Job(const Job& whole, const Ranks& alone, const std::string& simd)
    : ranks_(alone),
      options_(own_options(whole, simd)),
      placement_(whole.placement()),
      executor_(choose_executor(options_)),
      all_on_host_(executor_.on_host()),
      oversubscribed_(placement_.oversubscribed) {}

Executor Job::start_kokkos() {
  std::vector<Executor> chosen;
  ranks_.agree([&] {
    if (options_.faulty_rank >= ranks_.size()) {
      results::bad_input("--plant-fault: the last rank of this job is {}", ranks_.size() - 1);
    }
    kokkos_.emplace(placement_.threads);
    placement_.threads = Executor::host().concurrency();
    chosen.push_back(choose_executor(options_));
  });
  return chosen.front();
}

}  // namespace fusedstep::suite
