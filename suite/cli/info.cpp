#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/comm/nccl_transport.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/optim/settings.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/suite/build_info.hpp>
#include <fusedstep/suite/cli/commands.hpp>
#include <fusedstep/suite/cli/profiled_job.hpp>
#include <fusedstep/suite/cli/safe_outputs.hpp>
#include <fusedstep/suite/job/context.hpp>
#include <fusedstep/suite/models/presets.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;

json::array describe_model(const Model& model) {
  json::array tensors;
  for (const ModelTensor& tensor : model.tensors) {
    tensors.push_back(
        {{"name", tensor.name}, {"shape", json::array(tensor.shape.begin(), tensor.shape.end())}});
  }
  return tensors;
}

template <class Rows>
json::array names_in(const Rows& rows) {
  json::array names;
  for (const auto& row : rows) names.emplace_back(row.name);
  return names;
}

/// Lists the launchers that the build has for each kind of device.
json::object describe_launchers() {
  const BuiltLaunchers built = BuiltLaunchers::of_this_build();
  const auto names = [](bool has_kokkos, bool has_plain) {
    json::array found;
    if (has_kokkos) found.emplace_back(to_string(KernelLauncher::kokkos));
    if (has_plain) found.emplace_back(to_string(KernelLauncher::plain));
    return found;
  };
  return {{"cpu", names(built.kokkos, true)}, {"gpu", names(built.kokkos_gpu, built.plain_cuda)}};
}

json::object describe_offers(const Job& job) {
  const std::vector<std::string_view> simd = available_simd();
  const std::string& why_no_gpu = job.device_choice().why_no_gpu;
  json::array devices{"cpu", "gpu"};
  if (!why_no_gpu.empty()) devices.pop_back();
  json::array codecs = names_in(codec_table());
  codecs.emplace_back("native");
  json::object offers{{"devices", devices},
                      {"simd", json::array(simd.begin(), simd.end())},
                      {"optimizers", names_in(rule_table())},
                      {"codecs", codecs}};
  if (!why_no_gpu.empty()) offers["no_gpu"] = why_no_gpu;
  offers["kernel_launchers"] = describe_launchers();
  json::object& backends = offers["backends"].emplace_object();
  for (const auto& [name, status] :
       backend_statuses(build::kokkos_backends, !detail::nccl_build_version().empty()))
    backends[name] = status;
  json::object& models = offers["models"].emplace_object();
  for (const Preset& preset : presets()) {
    const Model model{preset.tensors()};
    models[preset.name] = {{"tensors", model.tensors.size()}, {"values", model.values()}};
  }
  return offers;
}

/// Returns a value as one line of text.
std::string in_words(const json::value& value) {
  std::vector<std::string> parts;
  if (const json::array* array = value.if_array()) {
    for (const json::value& item : *array) parts.push_back(in_words(item));
  } else if (const json::object* object = value.if_object()) {
    for (const auto& item : *object)
      parts.push_back(std::string(item.key()) + ' ' + in_words(item.value()));
  } else {
    parts.push_back(results::printable(results::plain_text(value)));
  }
  const std::string words = fmt::to_string(fmt::join(parts, ", "));
  return words.empty() ? "none" : words;
}

std::string format_section(std::string_view title, const json::object& members) {
  std::string text = fmt::format("{}\n", title);
  for (const auto& member : members) {
    text += fmt::format("  {:<18} {}\n", std::string_view(member.key()), in_words(member.value()));
  }
  return text;
}

std::string format_info(json::object info) {
  json::object& offers = info["offers"].as_object();
  const json::object models = offers["models"].as_object();
  const json::object backends = offers["backends"].as_object();
  const json::object launchers = offers["kernel_launchers"].as_object();
  offers.erase("models");
  offers.erase("backends");
  offers.erase("kernel_launchers");
  info["build"].as_object()["commit"] = info["commit"];
  std::string text =
      format_section("Build", info["build"].as_object()) +
      format_section("Machine", info["machine"].as_object()) + format_section("Offers", offers) +
      format_section("Kernel launchers", launchers) + format_section("Back ends", backends) +
      format_section("Models", models) + "Ranks\n";
  for (const json::value& rank : info["ranks"].as_array()) text += "  " + in_words(rank) + '\n';
  return text;
}

}  // namespace

ExitCode run_info_command(const Ranks& ranks, const CommandLine& line) {
  const ProfiledJob profiled(ranks, line);
  const Job& job = profiled.get();
  const bool of_model = !line.subject.empty();
  require_safe_outputs(
      ranks, line,
      {.out_kind = of_model ? results::OutputKind::shapes : results::OutputKind::machine_info});
  json::object info = describe_context(job, line.words);
  ranks.on_root([&] {
    info["offers"] = describe_offers(job);
    const Model model = of_model ? load_model(line.subject) : Model();
    if (!model.note.empty()) ranks.print_from_root(model.note);
    const std::string text =
        of_model ? results::format_json(describe_model(model)) : results::format_json(info);
    results::print(of_model || line.json ? text : format_info(info));
    if (!line.run.out.empty()) results::write_file(line.run.out, text);
  });
  return ExitCode::ok;
}

}  // namespace fusedstep::suite
