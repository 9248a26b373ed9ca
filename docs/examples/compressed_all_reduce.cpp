#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include <Kokkos_Core.hpp>
#include <mpi.h>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/mpi_transport.hpp>

int main(int argc, char** argv) {
  int rank = 0;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    constexpr int count = 1 << 20;
    std::vector<float> values(count);
    std::vector<float> exact(count);
    for (int i = 0; i < count; ++i) values[i] = std::sin(static_cast<float>(i + rank));

    // Before:
    MPI_Allreduce(values.data(), exact.data(), count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);

    // After. Build it once, and run it in every step. It sums in place.
    fusedstep::AllReduce all_reduce(Kokkos::DefaultHostExecutionSpace(),
                                    fusedstep::shared_window_transport(MPI_COMM_WORLD), {count},
                                    {.codec = "int8"});
    all_reduce.run({{values.data(), count}});

    float error = 0;
    for (int i = 0; i < count; ++i) error = std::max(error, std::abs(values[i] - exact[i]));
    if (rank == 0) std::printf("largest error %.4f\n", static_cast<double>(error));
  }
  MPI_Finalize();
}
