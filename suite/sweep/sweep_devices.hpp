#pragma once

#include <string>

#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// Returns the list of `--device` with each "auto" replaced by "gpu" or "cpu". A point's id names
/// its device, so a sweep decides once for all points. It takes GPUs if one works on this host, or
/// if this host has none but the SLURM job does, as on a login node under salloc.
std::string devices_of_sweep(const Ranks& ranks, const JobOptions& options);

}  // namespace fusedstep::suite
