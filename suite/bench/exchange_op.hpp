#pragma once

#include <memory>
#include <span>
#include <vector>

#include <fusedstep/comm/collective.hpp>
#include <fusedstep/kernels/core/arena.hpp>
#include <fusedstep/kernels/limits/traffic.hpp>
#include <fusedstep/suite/bench/exchange_config.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

/// The operation of a `comm` case, bound to its arrays: a collective, a codec by itself, or the
/// native collective.
class ExchangeOp {
 public:
  ExchangeOp() = default;
  ExchangeOp(const ExchangeOp&) = delete;
  ExchangeOp& operator=(const ExchangeOp&) = delete;
  virtual ~ExchangeOp() = default;

  /// Runs the operation once. This is what is timed.
  virtual void run() = 0;
  /// Runs it once, followed by whatever gives every rank the whole result for the check: an
  /// all-gather after a reduce-scatter, or decoding after encoding.
  virtual void run_for_check() { run(); }
  /// Returns the passes over memory that `run` cannot do without.
  virtual std::vector<detail::Traffic> traffic() const = 0;
  /// Returns the collective, or null for a codec by itself and for the native collective.
  virtual Collective* collective() { return nullptr; }
  /// Returns the paths that `run` takes.
  virtual Choices choices() {
    return collective() != nullptr ? collective()->choices() : Choices();
  }
};

/// Collective. A sum has a source for each local worker, and any other operation has one. All
/// arguments must outlive the operation.
std::unique_ptr<ExchangeOp> make_exchange_op(const Job& job, const ExchangeConfig& config,
                                             const std::vector<Arena>& sources,
                                             const Arena& result);

/// The arrays that one rank reads and writes in an exchange.
struct ExchangeArrays {
  std::vector<Tensor> read;                ///< What it encodes: a flat array for each local worker.
  Tensor written;                          ///< What it decodes into.
  const Collective* collective = nullptr;  ///< The owner of the residuals, if there are any.
  bool guard = false;                      ///< Whether the overflow check reads `read` once more.
};

/// Returns the passes over memory that an exchange cannot do without.
std::vector<detail::Traffic> exchange_traffic(const ExchangeArrays& arrays);

std::vector<Tensor> flat_views(const std::vector<Arena>& arenas);

}  // namespace fusedstep::suite
