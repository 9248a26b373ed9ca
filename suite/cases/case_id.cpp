#include <fmt/core.h>

#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/cases/case_id.hpp>

namespace fusedstep::suite {

std::string CaseId::text(const IdStyle& style) const {
  std::map<std::string, std::string> parts = settings;
  if (style.shows_ranks) parts["ranks"] = std::to_string(ranks);
  if (style.threads) parts["threads"] = std::to_string(*style.threads);
  if (workers && (*workers != ranks || style.always_shows_workers))
    parts["workers"] = std::to_string(*workers);
  std::string id = fmt::format("{}/{}", command, operation);
  for (const auto& [name, value] : parts) id += fmt::format("/{}={}", name, value);
  return results::without_home(id);
}

}  // namespace fusedstep::suite
