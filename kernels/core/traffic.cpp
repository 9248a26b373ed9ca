#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/core/traffic.hpp>
#include <fusedstep/kernels/launch/launch.hpp>

namespace fusedstep::detail {
namespace {

/// The fastest found for each kind of loop. The user's tuning must not move a limit.
std::int64_t chunk_size_for(const Executor& executor, bool streams) {
  if (executor.on_host()) return 16384;
  return streams ? 128 : 1024;
}

}  // namespace

std::int64_t Traffic::bytes() const {
  std::int64_t passes = (read != nullptr ? 1 : 0) + (written != nullptr ? 1 : 0);
  for (const float* array : updated) passes += array != nullptr ? 2 : 0;
  return passes * size * std::int64_t{sizeof(float)};
}

void move_memory(const Executor& executor, const Traffic& traffic) {
  if (traffic.bytes() == 0) return;
  TrafficArgs args{traffic.size, 0, traffic.read, {}, 0, false, 0.0F};
  for (float* array : traffic.updated) {
    if (array != nullptr) args.arrays[args.updated++] = array;
  }
  args.writes = traffic.written != nullptr;
  args.arrays[args.updated] = traffic.written;
  args.chunk_size = chunk_size_for(executor, args.arrays[0] != nullptr);
  if (args.read == nullptr) args.read = args.arrays[0];
  launch({executor, "fusedstep::traffic", ceil_div(args.size, args.chunk_size)}, args);
}

void fill_zero(const Executor& executor, float* values, std::int64_t size) {
  const FillZeroArgs args{values, size, chunk_size_for(executor, false)};
  launch({executor, "fusedstep::zero", ceil_div(size, args.chunk_size)}, args);
}

}  // namespace fusedstep::detail
