// A libFuzzer program. FUSEDSTEP_FUZZ names the reader. Refusing is fine; any other exception, a
// crash, a hang or a large allocation is a fault.
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>

#include <fusedstep/comm/residuals.hpp>
#include <fusedstep/kernels/optim/saved_state.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/fleet/host_list.hpp>
#include <fusedstep/results/trace.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/accept/floors.hpp>
#include <fusedstep/suite/checkpoint/checkpoint.hpp>
#include <fusedstep/suite/cli/results/serve.hpp>
#include <fusedstep/suite/job/profile.hpp>
#include <fusedstep/suite/models/safetensors.hpp>
#include <fusedstep/suite/plans/plan_cases.hpp>
#include <fusedstep/suite/replay/replay_case.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/idx.hpp>

namespace fusedstep::suite {
namespace {

void may_refuse(const std::function<void()>& read) {
  try {
    read();
  } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch)
  }
}

void read_weights(const std::string& path) {
  const Model model = read_safetensors(path);
  for (std::size_t i = 0; i < model.tensors.size(); ++i) {
    std::vector<float> weights(size_of(model.tensors[i].shape));
    model.read_weights(i, 0, weights);
  }
}

void read_plan(const std::string& path) {
  static const Ranks alone{Ranks::Alone{}};
  const Plan plan = load_plan(path);
  std::size_t cases = 0;
  for (const PlanEntry& entry : plan.entries) cases += entry.combinations().size();
  if (cases <= 50) cases_of(Job::on_paper(alone, {}), plan, "");
}

void use_report(const std::string& path) {
  const std::vector<std::vector<const char*>> commands{{"compare", path.c_str()},
                                                       {"history"},
                                                       {"report", "--out=-"},
                                                       {"export"},
                                                       {"merge", "--out=-"}};
  for (std::vector<const char*> words : commands) {
    words.insert(words.begin(), "fusedstep");
    words.push_back(path.c_str());
    // Only compare and merge have a verdict with the code of a failure.
    const bool may_fail = words[1] == std::string("compare") || words[1] == std::string("merge");
    const int code = serve_results(static_cast<int>(words.size()), words.data());
    if (code == static_cast<int>(ExitCode::failure) && !may_fail) std::abort();
  }
}

void read_quantities(const std::string& path) {
  const std::string text = results::read_file(path, 1 << 20);
  may_refuse([&] { parse_size(text, "a size"); });
  may_refuse([&] { parse_count(text, "a count", 0, INT64_MAX); });
  may_refuse([&] { results::parse_duration(text, "a time"); });
  may_refuse([&] { results::parse_rate(text, "a rate"); });
  may_refuse([&] { results::parse_share(text, "a share"); });
  results::format_hosts(results::expand_hosts(text, "hosts"));
}

void read_saved(const std::string& path) {
  std::ifstream state(path, std::ios::binary);
  std::ifstream residuals(path, std::ios::binary);
  may_refuse([&] { read_state(state); });
  read_residuals(residuals);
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
  fusedstep::suite::may_refuse([&] { fusedstep::suite::chosen_reader()(path); });
  return 0;
}
