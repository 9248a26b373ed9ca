#pragma once

#include <functional>
#include <optional>
#include <set>

#include <fusedstep/suite/accept/messages.hpp>
#include <fusedstep/suite/accept/point_to_point.hpp>
#include <fusedstep/suite/cases/case.hpp>
#include <fusedstep/suite/cases/job_facts.hpp>

// The probes: the checks that `accept` runs on a host, a socket, a GPU or a link.
namespace fusedstep::suite {

/// Returns the cases that are timed on a socket or GPU: AdamW with fp32 and with 8-bit state.
/// Throws `std::invalid_argument` for a bad model.
std::vector<Case> unit_cases(const JobFacts& job, const std::string& model);

/// Checks and times the socket or GPU that this process was started on.
UnitResult probe_unit(const ProbeRequest& request);

/// Probes all sockets of `cpus` and then all GPUs, each in its own process, so that one that hangs
/// or dies affects no other. If `should_stop` interrupts it, it returns nothing, unless a unit was
/// already found wrong.
std::optional<HostResult> probe_host(const ProbeRequest& request, const std::set<int>& cpus,
                                     const std::function<bool()>& should_stop);

/// Checks and times the link to the rank `peer`, which must call this with the same `step`.
results::ProbeResult probe_link(PointToPoint& channel, int peer, int step,
                                const ProbeRequest& request,
                                const std::function<bool()>& should_stop);

/// Runs the hidden command `probe KIND REQUEST`, and prints the answer. KIND is "ping", "host",
/// "unit", "link" or "gpus", and REQUEST is a `ProbeRequest` as JSON.
///
/// The job scripts also use `probe launcher TEXT`, which prints the arguments of a launcher, each
/// followed by a NUL.
ExitCode serve_probe(const std::string& kind, const std::string& request);

}  // namespace fusedstep::suite
