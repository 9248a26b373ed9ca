#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/suite/cli/command_table.hpp>
#include <fusedstep/suite/cli/same_work.hpp>

namespace fusedstep::suite {

void require_same(const Ranks& ranks, const std::string& mine, std::string_view what) {
  const auto hashes = detail::gather(*ranks.transport(), std::hash<std::string>()(mine));
  const auto odd =
      std::ranges::find_if(hashes, [&](std::size_t hash) { return hash != hashes[0]; });
  if (odd == hashes.end()) return;
  const std::vector<std::string> all = ranks.gather(mine);
  const std::string& other = all[odd - hashes.begin()];
  const std::string same(other.begin(), std::ranges::mismatch(other, all[0]).in1);
  const auto line_of = [start = same.rfind('\n') + 1](const std::string& text) {
    return start < text.size() ? text.substr(start, text.find('\n', start) - start) : "no more";
  };
  throw SharedFailure(
      ExitCode::bad_input,
      fmt::format("the ranks were given different {}: rank 0 has {}, rank {} has {}", what,
                  line_of(all[0]), odd - hashes.begin(), line_of(other)));
}

void require_same_work(const Ranks& ranks, const CommandLine& line,
                       const std::vector<Case>& cases) {
  const TimingOptions& timing = line.run.timing;
  std::string work =
      fmt::format("the command {}\n--list {}\n--seed {}\n-c {}\n--samples {}\n-n {}\n-w {}\n{}\n",
                  line.command != nullptr ? line.command->name : "", line.list, line.job.seed,
                  line.run.checks, timing.samples, timing.iterations, timing.warmups, line.answer);
  work += fmt::format(
      "--profile {}\n--pipeline-chunk {}\nknobs {}\n", !line.profile.empty(),
      line.job.pipeline_chunk,
      line.run.profile.empty() ? "" : fmt::to_string(fmt::join(line.job.fixed_knobs, " ")));
  const TraceOptions& tracing = line.run.tracing;
  work += fmt::format("--agree-every {}\n--fault-step {}\n--trace {}\n", tracing.agree_every,
                      tracing.fault_step.value_or(-1), !tracing.trace.empty());
  const SavingOptions& saving = line.saving;
  const auto given = [](bool is_given) { return is_given ? "given" : "left out"; };
  work += fmt::format(
      "--checkpoint-dir {}\n--checkpoint-every {}\n--checkpoint-epochs {}\n--resume {}\n",
      !saving.folder.empty(), saving.every_steps.value_or(-1), saving.every_epochs.value_or(-1),
      saving.resume);
  work += fmt::format("--seed {}\n--keep {}\n--per-rank {}\n--checkpoint-layout {}\n",
                      given(line.has_seed && saving.resume), given(saving.has_keep),
                      given(saving.has_per_rank), given(saving.has_layout));
  work += fmt::format("--save-weights {}\n", given(!line.run.weights.empty()));
  for (const Case& definition : cases) {
    work += definition.id + '\n';
    work += fmt::format("shapes {}\nmodel_digest {}\ntransport {}\n", definition.digests.shapes,
                        definition.digests.model, definition.transport);
  }
  require_same(ranks, work, "commands, cases, models or seeds");
}

}  // namespace fusedstep::suite
