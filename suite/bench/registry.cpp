#include <map>

#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/optimizer_parameters.hpp>
#include <fusedstep/suite/bench/registry.hpp>
#include <fusedstep/suite/bench/step_workload.hpp>
#include <fusedstep/suite/models/presets.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using Type = Parameter::Type;
using Parameters = std::vector<Parameter>;

Parameters operator+(Parameters left, const Parameters& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::string codec_names() { return detail::names_of(codec_table()) + ", native"; }

Parameters update_parameters() {
  const Parameters all{
      {"optimizer", Type::name, detail::names_of(rule_table()), "adamw", true},
      {"model", Type::model,
       detail::names_of(presets()) + ", COUNTxSIZE, or a .safetensors or .json file", "gpt2",
       true}};
  return all + setting_parameters() + storage_parameters() + step_parameters() +
         Parameters{{"copy", Type::name, "Also write a copy of f32 weights: bf16, f16 or none"}};
}

Parameters exchange_parameters() {
  return {{"codec", Type::name, codec_names(), "sign", true},
          {"workers", Type::count, "Logical workers; by default one for each rank"},
          {"transport", Type::name, "How bytes travel: mpi", "mpi"}};
}

Parameters guard_parameter() {
  return {
      {"guard", Type::flag, "Read the gradients first, to skip a step that is not finite", false}};
}

std::string text_of(const json::object& params, const char* name) {
  return std::string(params.at(name).as_string());
}

UpdateRecipe update_recipe(const Job& job, json::object& params) {
  if (const json::value* copy = params.if_contains("copy"); copy != nullptr && *copy == "none") {
    params.erase("copy");
  }
  UpdateRecipe recipe{text_of(params, "optimizer"), rule_options_of(params),
                      resolve_step_options(step_options_of(params, job.options().seed)),
                      weights_type_of(params), type_in(params, "copy")};
  resolve_settings(find_rule(recipe.rule), recipe.options);
  detail::find_storage(recipe.type, recipe.options.state);
  if (recipe.copy) detail::require_valid_copy(recipe.type, *recipe.copy);

  // One case has one id, however its types were spelled.
  if (recipe.type != DataType::f32) params.emplace("dtype", to_string(recipe.type));
  for (const char* key : {"dtype", "state", "copy"}) {
    if (const auto type = type_in(params, key)) params[key] = to_string(*type);
  }
  return recipe;
}

ExchangeRecipe exchange_recipe(const Job& job, Case& definition, Reduction reduction) {
  json::object& params = definition.params;
  const std::int64_t workers =
      params.emplace("workers", job.ranks().size()).first->value().as_int64();
  if (workers < 1 || workers > max_workers) {
    bad_input("workers is {}; it must be from 1 to {}", workers, max_workers);
  }
  if (text_of(params, "transport") != "mpi") {
    bad_input("unknown transport '{}'; choose from mpi", text_of(params, "transport"));
  }
  ExchangeRecipe recipe{{.codec = text_of(params, "codec"),
                         .reduction = reduction,
                         .workers = static_cast<int>(workers),
                         .guard = params.at("guard").as_bool(),
                         .bucket_bytes = job.options().bucket_bytes}};
  if (recipe.options.codec == "native") {
    if (recipe.options.guard) bad_input("the codec native has no guard");
    if (!job.all_on_host()) definition.skip_reason = "native works on host memory only";
    recipe.native = true;
    recipe.options.codec = "exact";
    recipe.options.reduction = Reduction::sum;
  } else if (std::ranges::count(codec_table(), recipe.options.codec, &CodecInfo::name) == 0) {
    bad_input("unknown codec '{}'; choose from {}", recipe.options.codec, codec_names());
  }
  return recipe;
}

/// Cases of one plan that name one model share it.
std::shared_ptr<const Model> shared_model(const json::object& params) {
  static std::map<std::string, std::weak_ptr<const Model>> loaded;
  const std::string name = text_of(params, "model");
  std::shared_ptr<const Model> model = loaded[name].lock();
  if (!model) loaded[name] = model = std::make_shared<const Model>(load_model(name));
  return model;
}

void define_optim(const Job& job, Case& definition) {
  json::object& params = definition.params;
  const std::string layout = text_of(params, "layout");
  if (layout != "arena" && layout != "separate") {
    bad_input("unknown layout '{}'; choose from arena, separate", layout);
  }
  UpdateRecipe update = update_recipe(job, params);
  update.step.guard = update.step.guard || params.at("guard").as_bool();
  params["guard"] = update.step.guard;
  update.separate = layout == "separate";
  define_step_workload(job, {.model = shared_model(params), .update = update}, definition);
}

void define_comm(const Job& job, Case& definition) {
  const std::int64_t bytes = definition.params.at("bytes").as_int64();
  const std::int64_t values = bytes / std::int64_t{sizeof(float)};
  if (values == 0) bad_input("bytes is {}; a message holds at least one value of 4 bytes", bytes);
  if (values > Model::max_values)
    bad_input("a message of {} bytes is too large for any memory", bytes);
  definition.params["bytes"] = values * std::int64_t{sizeof(float)};
  const auto message = std::make_shared<const Model>(Model{{{"message", {values}}}});
  define_step_workload(
      job, {.model = message, .exchange = exchange_recipe(job, definition, Reduction::sum)},
      definition);
}

void define_step(const Job& job, Case& definition) {
  define_step_workload(job,
                       {.model = shared_model(definition.params),
                        .exchange = exchange_recipe(job, definition, Reduction::mean),
                        .update = update_recipe(job, definition.params)},
                       definition);
}

std::string id_of(const CaseKind& kind, const json::object& params) {
  std::map<std::string, json::value> shown{{"ranks", params.at("ranks")}};
  if (params.at("device") != "cpu") shown["device"] = params.at("device");
  for (const Parameter& parameter : kind.parameters) {
    const json::value* value = params.if_contains(parameter.name);
    const json::value& usual =
        parameter.name == "workers" ? params.at("ranks") : parameter.fallback;
    if (value != nullptr && (parameter.always_in_id || *value != usual))
      shown[parameter.name] = *value;
  }
  std::string id = fmt::format("{}/{}", kind.name, kind.operation);
  for (const auto& [name, value] : shown)
    id += fmt::format("/{}={}", name, results::plain_text(value));
  return id;
}

}  // namespace

const std::vector<CaseKind>& case_kinds() {
  static const std::vector<CaseKind> kinds{
      {"optim", "update", "Check and time one optimizer step", "fusedstep optim --model gpt2",
       update_parameters() + guard_parameter() +
           Parameters{{"layout", Type::name,
                       "arena, or separate for tensors allocated one by one and unaligned",
                       "arena"}},
       define_optim},
      {"comm", "allreduce", "Check and time all-reduces",
       "mpirun -n 2 fusedstep comm --codec exact,sign -b 1M -e 64M -f 4",
       Parameters{{"bytes", Type::size, "Message size", 64 << 20, true}} + exchange_parameters() +
           guard_parameter(),
       define_comm},
      {"step", "whole", "Check and time exchange plus update on a model",
       "mpirun -n 2 fusedstep step --model resnet50 --codec sign --workers 4",
       update_parameters() + exchange_parameters() + guard_parameter(), define_step}};
  return kinds;
}

Case define_case(const Job& job, const CaseKind& kind, const json::object& given) {
  Case definition{};
  for (const Parameter& parameter : kind.parameters) {
    const json::value* value = given.if_contains(parameter.name);
    if (value == nullptr) value = &parameter.fallback;
    if (!value->is_null()) definition.params[parameter.name] = *value;
  }
  kind.define(job, definition);
  definition.params["ranks"] = job.ranks().size();
  definition.params["threads"] = job.placement().threads;
  definition.params["device"] = job.all_on_host() ? "cpu" : "gpu";
  definition.id = id_of(kind, definition.params);
  return definition;
}

}  // namespace fusedstep::suite
