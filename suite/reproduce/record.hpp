#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <fusedstep/results/store/context_fields.hpp>
#include <fusedstep/suite/cases/case_kind.hpp>
#include <fusedstep/suite/reproduce/options.hpp>

// What `reproduce` takes from a file. A file is data: it gives the values of a case's options, and
// never a command, a flag of the job or the path of an output.
namespace fusedstep::suite {

/// The detail in which a case that compares its own bits says where they differ.
inline constexpr const char* difference_detail = "difference";

/// One result that a file records, and how to compute it again.
struct RecordedCase {
  std::string id;  ///< As the file has it.
  /// Validates the case for this job. It is null if the file has no result to compare with.
  std::function<Case(const Arguments&, const JobFacts&)> define = {};
  /// The name of the kind that `define` builds. With the seed and the arguments, it identifies the
  /// computation.
  std::string kind = {};
  Arguments arguments = {};
  std::uint64_t seed = 0;
  /// The content that the files in `arguments` must have.
  InputDigests inputs = {};
  /// Whether the file has no digest of the model's weights, although the model may have some.
  bool lacks_model_digest = false;
  /// Whether a training's first steps are also checked against the reference.
  bool is_checked = true;

  /// The recorded digest. It is empty for a wrong result, and for a checkpoint, whose case sets
  /// `difference_detail` instead.
  std::string digest = {};
  /// Why the recorded result was wrong, if it was.
  std::string fault = {};
  /// Why there is no result, if `define` is null.
  std::string why_not_compared = {};
};

/// All that a file records.
struct Record {
  std::string path = {};
  std::vector<RecordedCase> cases = {};
  /// The build and the machine of each launch, as far as the file has them.
  std::vector<results::ContextFields> contexts = {};
  /// What the user should know about the file, in whole sentences.
  std::vector<std::string> notes = {};
  /// Whether the cases are from reports. Those of other files find their inputs themselves.
  bool is_report = true;
  /// The folder of checkpoints that was named, if any. No output may replace one of its files.
  std::string checkpoint_folder = {};

  /// Adds a note, unless it is there already.
  /// @param sentence The note.
  void add_note(std::string sentence);
};

/// Throws `std::invalid_argument` for a case that this build cannot compute.
/// @param record The file that has the case.
/// @param id The case's id.
/// @param cause What is wrong with it.
[[noreturn]] void refuse_recorded_case(const Record& record, const std::string& id,
                                       std::string_view cause);

/// Not collective. Reads a report, a baseline, the outcome of a replay, a checkpoint or a folder of
/// checkpoints. Throws `std::invalid_argument` if a selected case cannot be computed by this build.
/// @param path The file or folder.
/// @param filter A regular expression that selects cases by their recorded ids.
/// @param options The command's own flags.
Record read_record(const std::string& path, const std::string& filter,
                   const ReproduceOptions& options);

}  // namespace fusedstep::suite
