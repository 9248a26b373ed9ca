#pragma once

// Defines `ThisBackend` and its `run`, for the back end that this file is being compiled for.
#if defined(FUSEDSTEP_SIMD_BACKEND)
#include <fusedstep/kernels/launch/simd_backend.hpp>
#elif defined(FUSEDSTEP_EMULATED_WARPS)
#include <fusedstep/kernels/launch/emulated_backend.hpp>
#elif defined(FUSEDSTEP_PLAIN_CUDA)
#include <fusedstep/kernels/launch/cuda_backend.hpp>
#elif defined(FUSEDSTEP_KOKKOS_DEVICE)
#include <fusedstep/kernels/launch/kokkos_device_backend.hpp>
#else
#include <fusedstep/kernels/launch/portable_backend.hpp>
#endif
