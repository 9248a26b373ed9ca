#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/results/report.hpp>
#include <fusedstep/suite/bench/workload.hpp>
#include <fusedstep/suite/cases/case_id.hpp>
#include <fusedstep/suite/job/job.hpp>

namespace fusedstep::suite {

struct RunOptions;

/// Digests that tell a case's inputs apart by their content. Each is empty if it does not apply.
struct InputDigests {
  std::string shapes = {};  ///< The digest of the tensors' sizes.
  std::string model = {};   ///< The digest of the weights or gradients that files hold.
  std::string data = {};    ///< The digest of the data set.
};

/// Where a case's number of logical workers comes from.
enum class WorkerSource : std::uint8_t {
  ranks,    ///< There is one for each rank.
  options,  ///< `workers` or `groups` gives the number.
  kind      ///< The kind of case fixes it, by a default or from the input files.
};

/// A case whose options have been validated. It belongs to no job, and has allocated nothing yet.
struct Case {
  // `define_case` fills in these three, and the kind's `validate` all others.
  std::string id = {};
  CaseId id_parts = {};
  boost::json::object params = {};  ///< The record of the case's settings in a report.

  /// Returns an upper estimate of the memory that the case takes on this rank.
  std::function<double(const Job&)> bytes_needed = {};
  /// Collective. Allocates the work that the runner then checks and times.
  std::function<std::unique_ptr<Workload>(const Job&)> allocate = {};
  /// Collective. A case that checks and times itself has this in place of `allocate`. It returns
  /// what is wrong with the result, or an empty string.
  std::function<std::string(const Job&, const RunOptions&, results::CaseResult&)> perform = {};

  /// The transport that the case asks for, or empty if it exchanges nothing.
  std::string transport = {};
  WorkerSource worker_source = WorkerSource::ranks;
  /// The files that the case reads, which no output may overwrite.
  std::vector<std::string> inputs = {};
  /// Whether it also reads every .safetensors file of a folder.
  bool reads_gradient_files = false;
  InputDigests digests = {};

  /// What the user should know about how the inputs were read.
  std::string note = {};
  /// Why the case cannot run in this job, or empty if it can.
  std::string skip_reason = {};
  /// What this rank's machine or build lacks for the case, such as a data set, or else empty.
  std::string unmet_requirement = {};
};

}  // namespace fusedstep::suite
