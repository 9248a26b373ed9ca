#pragma once

// Defines `ThisBackend` and its `run`, for the backend that this file is being compiled for.
#ifdef FUSEDSTEP_SIMD_BACKEND
#include <fusedstep/kernels/launch/simd_backend.hpp>
#else
#include <fusedstep/kernels/launch/portable_backend.hpp>
#endif
