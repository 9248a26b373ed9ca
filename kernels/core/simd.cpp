#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/processor.hpp>
#include <fusedstep/kernels/core/simd.hpp>

namespace fusedstep {
namespace {

struct NamedBackend {
  std::string_view name;
  detail::Backend backend;
};

std::vector<NamedBackend> detect_backends() {
  using detail::Backend;
  std::vector<NamedBackend> found{{"portable", Backend::portable}};
#ifdef FUSEDSTEP_BUILT_BASELINE
  found.push_back({FUSEDSTEP_BASELINE_NAME, Backend::baseline});
#endif
#ifdef FUSEDSTEP_BUILT_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && detail::has_f16c())
    found.push_back({"avx2", Backend::avx2});
#endif
#ifdef FUSEDSTEP_BUILT_AVX512
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
      detail::has_f16c()) {
    found.push_back({"avx512", Backend::avx512});
  }
#endif
  return found;
}

const std::vector<NamedBackend>& backends() {
  static const std::vector<NamedBackend> found = detect_backends();
  return found;
}

}  // namespace

std::vector<std::string_view> available_simd() {
  std::vector<std::string_view> names;
  for (const NamedBackend& row : backends()) names.push_back(row.name);
  return names;
}

detail::Backend detail::select_backend(std::string_view simd) {
  if (simd == "auto") return backends().back().backend;
  for (const NamedBackend& row : backends()) {
    if (row.name == simd) return row.backend;
  }
  refuse("simd '", simd,
         "' is unknown, or not on this processor or in this build; choose from auto, ",
         names_of(backends()));
}

std::string_view detail::to_string(Backend backend) {
  if (backend >= Backend::emulated) return "portable";  // Every GPU reports this.
  for (const NamedBackend& row : backends()) {
    if (row.backend == backend) return row.name;
  }
  return "unknown";
}

}  // namespace fusedstep
