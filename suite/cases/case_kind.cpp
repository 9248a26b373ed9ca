#include <fusedstep/suite/cases/case_kind.hpp>

namespace fusedstep::suite {

CaseId id_of(const CaseKind& kind, const OptionTable& table, const JobFacts& job) {
  CaseId id{.command = std::string(kind.name.substr(0, kind.name.find(' '))),
            .operation = std::string(kind.operation),
            .ranks = job.ranks};
  if (job.device != "cpu") id.settings["device"] = job.device;
  for (std::size_t row = 0; row < table.size(); ++row) {
    const Option& option = table[row];
    const std::optional<OptionValue> value = option.field.get();
    if (!value) continue;
    const std::string text = text_of(*value);
    switch (option.in_id) {
      case InId::unless_default:
        if (value != kind.options.at(row).field.get()) id.settings[option.name] = text;
        break;
      case InId::always:
        id.settings[option.name] = text;
        break;
      case InId::unless_mpi:
        if (text != "mpi") id.settings[option.name] = text;
        break;
      case InId::as_operation:
        id.operation = text;
        break;
      case InId::as_workers:
        id.workers = std::get<std::int64_t>(*value);
        break;
    }
  }
  return id;
}

boost::json::object report_params(const OptionTable& table, const Arguments& resolved,
                                  const Case& definition, const JobFacts& job) {
  boost::json::object params;
  for (const Option& option : table) {
    if (const auto value = option.field.get()) params[option.name] = json_of(*value);
  }
  params["ranks"] = job.ranks;
  params["threads"] = job.threads;
  params["device"] = job.device;
  // A case without this member ran on Kokkos. A stored sweep's keys, which hash the members, rely
  // on it.
  if (job.kernel_launcher != "kokkos") params["kernel_launcher"] = job.kernel_launcher;
  for (const auto& [name, value] : resolved) params[name] = json_of(value);
  const auto add_unless_empty = [&](const char* key, const std::string& text) {
    if (!text.empty()) params[key] = text;
  };
  add_unless_empty("shapes", definition.digests.shapes);
  add_unless_empty("model_digest", definition.digests.model);
  add_unless_empty("data_digest", definition.digests.data);
  add_unless_empty("transport", definition.transport);
  return params;
}

}  // namespace fusedstep::suite
