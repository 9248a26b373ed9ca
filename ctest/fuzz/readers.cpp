// A libFuzzer program. FUSEDSTEP_FUZZ names the reader. Refusing is fine; any other exception, a
// crash, a hang or a large allocation is a fault. With FUSEDSTEP_FUZZ_MUST_READ, refusing is a
// fault too, which shows whether a seed gets all the way through its reader.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include <fusedstep/ctest/fuzz/saved.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/trace.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/cli/results/commands.hpp>
#include <fusedstep/suite/job/kokkos_runtime.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/models/safetensors.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/idx.hpp>

namespace fusedstep::suite {
namespace {

/// Returns false if the input was refused.
bool accepts(const std::function<void()>& read) {
  try {
    read();
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

/// Gives the input to each reader, and refuses it if all of them do.
void try_each(const std::vector<std::function<void()>>& readers) {
  if (std::ranges::count_if(readers, accepts) == 0) throw std::invalid_argument("all refuse it");
}

void read_weights(const std::string& path) {
  const Model model = read_safetensors(path);
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    std::vector<float> weights(size_of(model.tensors[i].shape));
    model.read_weights(i, 0, weights);
  }
}

void read_plan(const std::string& path) {
  const Plan plan = load_plan(path);
  std::size_t cases = 0;
  for (const PlanEntry& entry : plan.entries) cases += combinations(entry.axes).size();
  if (cases <= 50) cases_of(planned_job({}), plan, "");
}

void serve(std::vector<const char*> words) {
  // Only compare and merge may exit with the code of a failure, for a failed or a missing case.
  const bool may_fail = words[0] == std::string("compare") || words[0] == std::string("merge");
  words.insert(words.begin(), "fusedstep");
  const int code = run_result_command(static_cast<int>(words.size()), words.data());
  if (code == static_cast<int>(ExitCode::failure) && !may_fail) std::abort();
  if (code == static_cast<int>(ExitCode::bad_input)) throw std::invalid_argument(words[1]);
}

void use_report(const std::string& path) {
  const char* const file = path.c_str();
  try_each({[=] { serve({"compare", file, file}); }, [=] { serve({"history", file}); },
            [=] { serve({"report", "--out=-", file}); }, [=] { serve({"export", file}); },
            [=] { serve({"merge", "--out=-", file}); }});
}

void read_quantities(const std::string& path) {
  const std::string text = results::read_file(path, 1 << 20);
  try_each(
      {[&] { parse_size(text, "a size"); }, [&] { parse_count(text, "a count", 0, INT64_MAX); },
       [&] { results::parse_duration(text, "a time"); },
       [&] { results::parse_rate(text, "a rate"); }, [&] { results::parse_share(text, "a share"); },
       [&] { results::format_hosts(results::expand_hosts(text, "hosts")); }});
}

void read_saved(const std::string& path) {
  static const KokkosRuntime runtime(1, std::nullopt);
  const std::string bytes = results::read_file(path, 1 << 20);
  try_each(
      {[&] { test::load_state_and_step(bytes); }, [&] { test::load_residuals_and_sum(bytes); }});
}

const std::function<void(const std::string&)>& chosen_reader() {
  static const std::map<std::string, std::function<void(const std::string&)>> readers{
      {"safetensors", read_weights},
      {"shapes", load_model},
      {"idx", read_idx},
      {"plan", read_plan},
      {"replay", read_replay_case},
      {"report", use_report},
      {"profile", read_profile},
      {"floors", read_floors},
      {"trace", [](const std::string& path) { results::compare_traces(path, path); }},
      {"checkpoint", checkpoint::inspect},
      {"saved", read_saved},
      {"sizes", read_quantities}};
  const char* const name = std::getenv("FUSEDSTEP_FUZZ");
  return readers.at(name != nullptr ? name : "");
}

}  // namespace
}  // namespace fusedstep::suite

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string path = "input.json";
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(bytes), static_cast<std::streamsize>(size));
  const bool is_read = fusedstep::suite::accepts([&] { fusedstep::suite::chosen_reader()(path); });
  // libFuzzer always begins with an empty input of its own.
  if (!is_read && size > 0 && std::getenv("FUSEDSTEP_FUZZ_MUST_READ") != nullptr) std::abort();
  return 0;
}
