#pragma once

#include <cstdint>
#include <string>

#include <fusedstep/kernels/core/executor.hpp>

// A kernel is a plain struct of arguments, and a body that handles one item of work with a wave
// (see wave.hpp). Its `*_kernels.cpp` file says which body the arguments ask for, in an overload of
// `with_body`, and instantiates `run`. That file is compiled once for each backend that the build
// has, and CMake defines FUSEDSTEP_BUILT_<BACKEND> for those.
namespace fusedstep::detail {

/// One launch.
struct Work {
  const Executor& executor;
  const char* label;
  std::int64_t items;
  /// If items differ in cost: `items + 1` running totals, in host memory.
  const std::int64_t* cost_before = nullptr;
  /// With fewer items than this, a host thread is not worth waking.
  std::int64_t least_share = 1;
};

struct Portable {};
struct Baseline {};
struct Avx2 {};
struct Avx512 {};
struct Emulated {};

template <class Args>
void run(Portable /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Baseline /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Avx2 /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Avx512 /*backend*/, const Work& work, const Args& args);
template <class Args>
void run(Emulated /*backend*/, const Work& work, const Args& args);

template <class Args>
void launch(const Work& work, const Args& args) {
  if (work.items == 0) return;
  switch (work.executor.backend()) {
#ifdef FUSEDSTEP_BUILT_AVX512
    case Backend::avx512:
      return run(Avx512{}, work, args);
#endif
#ifdef FUSEDSTEP_BUILT_AVX2
    case Backend::avx2:
      return run(Avx2{}, work, args);
#endif
#ifdef FUSEDSTEP_BUILT_BASELINE
    case Backend::baseline:
      return run(Baseline{}, work, args);
#endif
#ifdef FUSEDSTEP_BUILT_EMULATED
    case Backend::emulated:
      return run(Emulated{}, work, args);
#endif
    default:
      return run(Portable{}, work, args);
  }
}

/// A label as Kokkos takes it, without an allocation for each launch.
const std::string& label_of(const Work& work);

using ItemCall = void (*)(const void* body, std::int64_t item);

/// A plain `Kokkos::parallel_for` over the items on the host, which it waits for. The body's type
/// is erased, so that Kokkos's launch is compiled once and not for every kernel.
void run_each_item(const Work& work, ItemCall call, const void* body);

using ShareLoop = void (*)(const void* body, std::int64_t begin, std::int64_t end);

/// Gives each host thread one run of items, the same in every launch, and waits. In a long launch,
/// a thread that ends early helps its neighbours.
void run_shares(const Work& work, ShareLoop loop, const void* body);

}  // namespace fusedstep::detail
