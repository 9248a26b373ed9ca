#include <algorithm>
#include <filesystem>
#include <set>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/suite/cli/safe_outputs.hpp>

namespace fusedstep::suite {
namespace {

std::set<std::string> inputs_of(const CommandLine& line, const CommandFiles& files) {
  std::set<std::string> inputs{line.subject, line.other, line.profile, line.accept.floors,
                               line.accept.model};
  inputs.insert(files.inputs.begin(), files.inputs.end());
  if (!files.checkpoint_folder.empty()) {
    for (const std::string& file : checkpoint::list_files(files.checkpoint_folder))
      inputs.insert(file);
  }
  if (line.run.advice) {
    // The text after an @ may be the rate of a link, or part of the path.
    for (const std::string& report : line.run.advice->fit_reports)
      inputs.insert({report, report.substr(0, report.rfind('@'))});
  }
  return inputs;
}

/// Returns whether a training that saves in `folder` may come to write that path.
bool is_reserved_for_checkpoints(const std::string& path, const std::string& folder) {
  namespace fs = std::filesystem;
  if (folder.empty() || results::is_stream(path)) return false;
  const fs::path file = fs::weakly_canonical(fs::absolute(path));
  const std::string name = file.filename();
  const bool is_of_a_step =
      name.starts_with("step_") && (name.ends_with(".h5") || name.ends_with(".history"));
  return (is_of_a_step || name == ".lock") &&
         *file.lexically_relative(fs::weakly_canonical(fs::absolute(folder))).begin() != "..";
}

/// Returns whether two outputs would be written to one file.
bool is_same_file(const std::string& one, const std::string& other) {
  namespace fs = std::filesystem;
  return !one.empty() && !other.empty() && !results::is_stream(one) && !results::is_stream(other) &&
         fs::weakly_canonical(fs::absolute(one)) == fs::weakly_canonical(fs::absolute(other));
}

/// Refuses an output that would replace an input, a checkpoint's file, or a file of another kind.
void require_safe_output(const CommandLine& line, const CommandFiles& files, const char* flag,
                         const std::string& path, results::OutputKind kind) {
  if (path.empty()) return;
  for (const std::string& input : inputs_of(line, files)) {
    if (std::error_code absent; std::filesystem::equivalent(input, path, absent))
      results::bad_input("{} {} would overwrite the input {}", flag, path, input);
  }
  if (is_reserved_for_checkpoints(path, line.saving.folder))
    results::bad_input("{} {} has a name that the checkpoints use", flag, path);
  results::require_replaceable(path, kind, flag);
}

void require_safe_weights(const CommandLine& line, const CommandFiles& files) {
  const RunOptions& run = line.run;
  if (run.weights.empty()) return;
  if (files.cases > 1)
    results::bad_input("--save-weights takes one training, but these flags give {}", files.cases);
  if (run.weights == results::standard_output || run.weights == "/dev/stderr")
    results::bad_input("--save-weights needs a file, since {} gets text too", run.weights);
  require_safe_output(line, files, "--save-weights", run.weights, results::OutputKind::weights);
  for (const auto& [flag, path] : {std::pair{"--out", run.out},
                                   {"--trace", run.tracing.trace},
                                   {"--benchmark_out", run.benchmark_out},
                                   {"--checkpoint-dir", line.saving.folder}}) {
    if (is_same_file(run.weights, path))
      results::bad_input("--save-weights and {} are both {}", flag, path);
  }
}

}  // namespace

void require_safe_outputs(const Ranks& ranks, const CommandLine& line, const CommandFiles& files) {
  ranks.on_root([&] {
    const std::string& out = line.run.out;
    const std::string& trace = line.run.tracing.trace;
    require_safe_output(line, files, "--out", out, files.out_kind);
    require_safe_output(line, files, "--trace", trace, results::OutputKind::trace);
    const std::string& benchmark_out = line.run.benchmark_out;
    require_safe_output(line, files, "--benchmark_out", benchmark_out,
                        results::OutputKind::exported);
    for (const auto& [flag, path] :
         {std::pair{"--out", out}, {"--trace", trace}, {"--profile", line.run.profile}}) {
      if (is_same_file(benchmark_out, path))
        results::bad_input("--benchmark_out and {} are both {}", flag, path);
    }
    require_safe_weights(line, files);
    // A tuner has already read the file as a profile, if there is one.
    if (!line.run.profile.empty()) results::require_writable(line.run.profile);
    for (const auto& [flag, path, work] :
         {std::tuple{"--trace", trace, "training"}, {"--profile", line.run.profile, "case"}}) {
      if (path.empty()) continue;
      if (files.cases > 1)
        results::bad_input("{} takes one {}, but these flags give {}", flag, work, files.cases);
      if (is_same_file(out, path)) results::bad_input("{} and --out are both {}", flag, out);
    }
  });
}

}  // namespace fusedstep::suite
