#include <memory>
#include <stdexcept>

#include <fusedstep/ctest/support/graph.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/core/device.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/emulator/gpu.hpp>

#ifdef FUSEDSTEP_HAS_CUDA_RUNTIME
#include <fusedstep/kernels/runtime/cuda_calls.hpp>
#endif

namespace fusedstep::test {
namespace {

/// Runs `work`, and returns what it throws. A capture must be ended whatever happens in it.
std::exception_ptr exception_of(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace

Graph::Graph(const Executor& gpu, const std::function<void()>& work) {
  if (gpu.is_emulated()) {
    capture_emulated(work);
  } else {
    capture_on_cuda(gpu, work);
  }
}

void Graph::capture_emulated(const std::function<void()>& work) {
  detail::emulator::begin_capture();
  const std::exception_ptr error = exception_of(work);
  const detail::emulator::Graph tasks = detail::emulator::end_capture();
  if (error) std::rethrow_exception(error);
  is_empty_ = tasks.empty();
  launch_ = [tasks] { detail::emulator::replay(tasks); };
}

#ifdef FUSEDSTEP_HAS_CUDA_RUNTIME
void Graph::capture_on_cuda(const Executor& gpu, const std::function<void()>& work) {
  using detail::check_cuda;
  cudaStream_t stream = detail::cuda_stream(gpu);
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  const std::exception_ptr error = exception_of(work);
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream, &graph);
  const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> owner(graph, &cudaGraphDestroy);
  if (error) {
    cudaGetLastError();
    std::rethrow_exception(error);
  }
  check_cuda(ended, "cudaStreamEndCapture");
  std::size_t nodes = 0;
  check_cuda(cudaGraphGetNodes(graph, nullptr, &nodes), "cudaGraphGetNodes");
  is_empty_ = nodes == 0;
  cudaGraphExec_t made = nullptr;
  check_cuda(cudaGraphInstantiateWithFlags(&made, graph, 0), "cudaGraphInstantiate");
  launch_ = [stream, executable = std::shared_ptr<CUgraphExec_st>(made, &cudaGraphExecDestroy)] {
    check_cuda(cudaGraphLaunch(executable.get(), stream), "cudaGraphLaunch");
  };
}
#else
// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is not so in other builds
void Graph::capture_on_cuda(const Executor& /*gpu*/, const std::function<void()>& /*work*/) {
  throw std::runtime_error("this build has no CUDA");
}
#endif

std::string capture_refusal_of(const Executor& gpu, const std::function<void()>& work) {
  std::string message = "nothing was refused";
  const Graph graph(gpu, [&] {
    try {
      work();
    } catch (const std::logic_error& error) {
      message = error.what();
    }
  });
  return graph.empty() ? message : "something was enqueued";
}

std::vector<std::string> checksums_of(const StateDict& state) {
  std::vector<std::string> lines;
  for (const StateEntry& entry : state.entries) {
    std::vector<std::byte> bytes(entry.bytes);
    state.read(entry, bytes);
    detail::Checksum sum;
    sum.add(bytes);
    lines.push_back(detail::concat(entry.name, ' ', sum.value()));
  }
  return lines;
}

}  // namespace fusedstep::test
