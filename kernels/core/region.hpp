#pragma once

namespace fusedstep::detail {

/// The phases of a training step.
namespace regions {
inline constexpr const char* compute = "fusedstep::compute";
inline constexpr const char* encode = "fusedstep::encode";
inline constexpr const char* wait = "fusedstep::wait";
inline constexpr const char* update = "fusedstep::update";
}  // namespace regions

/// A Kokkos profiling region, for as long as it lives. It costs nothing unless a tool is loaded.
class Region {
 public:
  explicit Region(const char* name);
  ~Region();
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

 private:
  bool seen_;
};

}  // namespace fusedstep::detail
