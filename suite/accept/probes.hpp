#pragma once

#include <functional>
#include <optional>
#include <set>

#include <fusedstep/suite/accept/messages.hpp>
#include <fusedstep/suite/accept/wire.hpp>
#include <fusedstep/suite/bench/case.hpp>

// What `accept` has done on the hosts.
namespace fusedstep::suite {

/// The large cases of a socket or GPU. Throws `std::invalid_argument` for a bad model.
std::vector<Case> unit_cases(const Job& job, const std::string& model);

/// Checks and times the socket or GPU that this process was started on.
UnitProbed probe_unit(const ProbeOrder& order);

/// Checks each socket of `cpus` and then each GPU, in a process of its own, so that one that hangs
/// or dies costs no other. If `give_up` cuts it short, it returns nothing, unless a unit was wrong.
std::optional<HostProbed> probe_host(const ProbeOrder& order, const std::set<int>& cpus,
                                     const std::function<bool()>& give_up);

/// Exchanges checked messages with a rank that does the same, with the same `step`.
results::Probed probe_link(Wire& wire, int peer, int step, const ProbeOrder& order,
                           const std::function<bool()>& give_up);

/// The program's `probe KIND ORDER`. For the job scripts, `probe launcher TEXT` prints the words of
/// a launcher, each ended by a NUL.
ExitCode serve_probe(const std::string& kind, const std::string& order);

}  // namespace fusedstep::suite
