#include <map>
#include <tuple>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/comm/kernel_agreement.hpp>

namespace fusedstep::detail {
namespace {

auto members_of(KernelPath& path) {
  return std::tie(path.prefetch_bytes, path.backend, path.on_one_thread, path.streaming_stores);
}

}  // namespace

void agree_on_paths(Transport& transport, std::span<TunedKernel> kernels) {
  if (transport.size() == 1) return;
  using PathsByConditions = std::map<std::uint64_t, std::tuple<std::int32_t, Backend, bool, bool>>;
  PathsByConditions mine;
  for (TunedKernel& kernel : kernels) {
    if (kernel.conditions != 0) mine[kernel.conditions] = members_of(kernel.path);
  }
  PathsByConditions first;
  gather_serialized(transport, mine,
                    [&](int /*rank*/, PathsByConditions theirs) { first.merge(theirs); });
  for (TunedKernel& kernel : kernels) {
    if (kernel.conditions == 0) continue;
    KernelPath path;
    members_of(path) = first.at(kernel.conditions);
    kernel.follow(path);
  }
}

}  // namespace fusedstep::detail
