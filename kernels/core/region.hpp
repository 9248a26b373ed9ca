#pragma once

namespace fusedstep::detail {

/// The names under which profilers show the phases of a training step.
namespace regions {
inline constexpr const char* compute = "fusedstep::compute";
inline constexpr const char* encode = "fusedstep::encode";
inline constexpr const char* wait = "fusedstep::wait";
inline constexpr const char* update = "fusedstep::update";
}  // namespace regions

/// Opens a Kokkos profiling region for its lifetime. It costs nothing unless a tool is loaded.
class Region {
 public:
  explicit Region(const char* name) : is_profiled_(begin(name)) {}
  ~Region() {
    if (is_profiled_) end();
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

 private:
  /// Opens the region if a tool is loaded, and returns whether one is.
  static bool begin(const char* name);
  static void end();

  bool is_profiled_;
};

}  // namespace fusedstep::detail
