#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/comm/transport.hpp>
#include <fusedstep/suite/job/failure.hpp>
#include <fusedstep/suite/job/watchdog.hpp>

namespace fusedstep::suite {

/// The processes of this job. MPI is started only under a launcher, and ended with this object.
/// Unless it says otherwise, each function is collective.
class Ranks {
 public:
  /// Stands for this process by itself, whatever job it is in.
  struct Alone {};

  Ranks();
  explicit Ranks(Alone /*tag*/);
  ~Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;

  /// Sets up the job's transport. From here on, a rank waits for others for at most `timeout`
  /// seconds, or for ever if that is 0. `always_stage` is as in `MpiOptions`.
  void connect(double timeout, bool always_stage);
  bool were_launched() const { return started_mpi_; }
  bool always_stages() const { return always_stages_; }

  const std::shared_ptr<Transport>& transport() const { return transport_; }
  /// Returns the transport called "auto", "mpi" or "shm". It is a new one, unless `transport()` is
  /// just what is asked for. `always_stage` is as in `MpiOptions`.
  std::shared_ptr<Transport> open_transport(const std::string& name, std::int64_t pipeline_chunk,
                                            bool always_stage) const;
  /// Not collective. Runs a call that may block in another library, and ends the process if it
  /// outlasts the time-out.
  void watched(const char* name, const std::function<void()>& call) const {
    watchdog_->during(name, call);
  }
  int rank() const { return transport_->rank(); }
  int size() const { return transport_->size(); }
  bool is_root() const { return rank() == 0; }

  /// Runs work that involves no other rank. If it throws anywhere, all ranks throw the first
  /// failure as a `SharedFailure`.
  void run_or_fail_all(const std::function<void()>& local_work) const;
  /// Does the same for work that only rank 0 does.
  void on_root(const std::function<void()>& work) const;

  /// Returns each rank's text, in the order of the ranks.
  std::vector<std::string> gather(std::string_view mine) const;
  /// Returns the largest of the ranks' values. It serves as a barrier too.
  double max(double mine) const;

  /// Refuses processes that a launcher started together, but that do not form one MPI job.
  void require_one_world() const;

  /// Not collective. Prints one line on standard error, from rank 0 only.
  void print_from_root(std::string_view line) const;
  /// Runs collective work, and lets only a `SharedFailure` out. Any other exception may have left
  /// ranks waiting for this one, so it aborts a job of several ranks.
  template <class Work>
  auto run_or_abort(const Work& work) const {
    try {
      return work();
    } catch (const SharedFailure&) {
      throw;
    } catch (const std::exception& error) {
      if (size() > 1) report_and_abort(error);
      throw classify(error);
    }
  }
  /// Not collective. Reports a failure that the other ranks do not know of, and aborts the job.
  ExitCode report_and_abort(const std::exception& error) const;
  /// Not collective. Calls `MPI_Abort`, unless this is the only rank.
  void abort_all(ExitCode code) const;

 private:
  bool started_mpi_ = false;
  std::shared_ptr<Transport> transport_;
  double timeout_ = 0;
  bool always_stages_ = false;
  std::unique_ptr<Watchdog> watchdog_;
};

/// Returns the name of this process's host.
std::string host_name();

/// Returns the MPI library's description of itself, or an empty text in a build without one.
std::string mpi_library();

}  // namespace fusedstep::suite
