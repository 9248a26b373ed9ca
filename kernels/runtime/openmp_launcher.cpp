// The launcher for the caller's OpenMP threads. Without OpenMP it has only the calling thread.
#include <fusedstep/kernels/core/launcher.hpp>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace fusedstep {
namespace detail {
namespace {

/// Each launch is a parallel region of the default size. A smaller one would make GCC's runtime
/// end the spare threads, and start them again for the caller's next region.
class OpenmpLauncher final : public HostLauncher {
 public:
  std::string_view name() const override { return "PlainOpenMP"; }

  int concurrency() const override {
#ifdef _OPENMP
    if (omp_get_active_level() < omp_get_max_active_levels()) return omp_get_max_threads();
#endif
    return 1;
  }

  void fence() override {}

  std::shared_ptr<std::byte> allocate(const std::string& /*label*/, std::size_t bytes) override {
    return allocate_on_host(bytes);
  }

  void parallel_for(const Loop& loop) override {
#ifdef _OPENMP
#pragma omp parallel for schedule(static) default(none) shared(loop)
#endif
    for (std::int64_t index = 0; index < loop.count; ++index) loop.call(loop.context, index);
  }

  /// With no more iterations than threads, the static schedule gives iteration i to thread i.
  void run_on_threads(const Loop& loop) override { parallel_for(loop); }

  bool is_profiled() const override { return false; }
};

}  // namespace
}  // namespace detail

Executor Executor::openmp(const Tuning& tuning) {
  return {std::make_shared<detail::OpenmpLauncher>(), tuning};
}

}  // namespace fusedstep
