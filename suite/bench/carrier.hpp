#pragma once

#include <memory>
#include <vector>

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/suite/bench/exchange_recipe.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// What takes a case's sources to its result: a collective, a codec or the native all-reduce.
class Carrier {
 public:
  Carrier() = default;
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  virtual ~Carrier() = default;

  /// What is timed.
  virtual ExchangeResult run() = 0;
  /// The same, and whatever else it takes for every rank to hold the whole result. Returns whether
  /// there is one, which the guard may deny.
  virtual bool run_whole() { return !run().skipped(); }
  /// The passes over memory that `run` cannot do without.
  virtual std::vector<detail::Traffic> traffic() const = 0;
  /// Null if it is not one of ours.
  virtual Collective* collective() { return nullptr; }
};

/// Collective. There is a source for each local worker of a sum, and otherwise one. All arguments
/// must outlive it.
std::unique_ptr<Carrier> make_carrier(const Job& job, const ExchangeRecipe& recipe,
                                      const std::vector<Arena>& sources, const Arena& result);

}  // namespace fusedstep::suite
