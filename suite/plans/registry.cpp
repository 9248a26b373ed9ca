#include <map>

#include <unistd.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/redact.hpp>
#include <fusedstep/suite/bench/case_parts.hpp>
#include <fusedstep/suite/bench/optimizer_parameters.hpp>
#include <fusedstep/suite/bench/step_workload.hpp>
#include <fusedstep/suite/bench/tuner_case.hpp>
#include <fusedstep/suite/models/presets.hpp>
#include <fusedstep/suite/plans/registry.hpp>
#include <fusedstep/suite/train/checkpoint_case.hpp>
#include <fusedstep/suite/train/perform.hpp>
#include <fusedstep/suite/train/searches.hpp>
#include <fusedstep/suite/train/train_case.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using Type = Parameter::Type;

constexpr const char* usual_model = "gpt2";

Parameters update_parameters(const char* model = usual_model) {
  const Parameters all{{"optimizer", Type::name, detail::names_of(rule_table()), "adamw", true},
                       {"model", Type::model,
                        detail::names_of(presets()) +
                            ", COUNTxSIZE, a .safetensors or .json file, or a Hugging Face folder",
                        model, true}};
  return all + setting_parameters() + storage_parameters() + step_parameters() +
         Parameters{{"copy", Type::name, "Also write a copy of f32 weights: bf16, f16 or none"}};
}

Parameters guard_parameter() {
  return {
      {"guard", Type::flag, "Read the gradients first, to skip a step that is not finite", false}};
}

Parameters optim_parameters(const char* model) {
  return update_parameters(model) + guard_parameter() +
         Parameters{{"layout", Type::name,
                     "arena, or separate for tensors allocated one by one and unaligned", "arena"}};
}

Parameters comm_parameters() {
  return Parameters{{"bytes", Type::size, "Message size", 64 << 20, true},
                    op_parameter(),
                    {"dtype", Type::name, "The values: f32 or f64", "f32"}} +
         exchange_parameters() + guard_parameter();
}

void define_optim(const Job& job, Case& definition) {
  json::object& params = definition.params;
  const std::string layout = text_of(params, "layout");
  if (layout != "arena" && layout != "separate") {
    detail::refuse_unknown("layout", layout, "arena, separate");
  }
  UpdateRecipe update = update_recipe(job, params);
  update.step.guard = update.step.guard || params.at("guard").as_bool();
  params["guard"] = update.step.guard;
  update.separate = layout == "separate";
  define_step_workload(job, {.model = shared_model(params), .update = update}, definition);
}

void define_comm(const Job& job, Case& definition) {
  json::object& params = definition.params;
  const Op op = settle_op(params);
  const DataType type = type_in(params, "dtype").value_or(DataType::f32);
  if (type != DataType::f32 && type != DataType::f64) {
    bad_input("dtype is {}, but a message is f32 or f64; to send fewer bits, choose a codec",
              to_string(type));
  }
  params["dtype"] = to_string(type);

  const std::int64_t workers = settle_workers(job, params);
  const std::int64_t shards = is_sharded(op) ? workers : 1;
  const std::int64_t bytes = params.at("bytes").as_int64();
  const std::int64_t values = std::max<std::int64_t>(bytes / byte_size(type, shards), 1);
  if (bytes < byte_size(type, 1)) {
    bad_input("bytes is {}; a message holds at least one value of {} bytes", bytes,
              byte_size(type, 1));
  }
  if (values * shards > Model::max_values)
    bad_input("a message of {} bytes is too large for any memory", bytes);
  params["bytes"] = byte_size(type, values * shards);
  const auto message =
      std::make_shared<const Model>(Model{std::vector<ModelTensor>(shards, {"message", {values}})});
  ExchangeRecipe exchange = exchange_in(job, definition, op, *message);
  exchange.options.type = type;
  define_step_workload(job, {.model = message, .exchange = exchange}, definition);
}

void define_step(const Job& job, Case& definition) {
  json::object& params = definition.params;
  StepRecipe recipe;
  if (params.contains("grads")) {
    recipe.gradients =
        shared<GradientFiles>(text_of(params, "grads"), [&](const std::string& folder) {
          auto files = std::make_shared<const GradientFiles>(folder);
          files->require_in_range(job.ranks().rank(), job.ranks().size());
          return files;
        });
    recipe.model = {recipe.gradients, &recipe.gradients->model()};
    definition.settled["model_digest"] = recipe.model->digest();
    if (params.at("model") != usual_model)
      bad_input("give either model or grads, whose files have the shapes");
    params.erase("model");
    const int workers = recipe.gradients->workers();
    if (params.emplace("workers", workers).first->value() != workers) {
      bad_input("workers is {}, but {} has the gradients of {}", params["workers"].as_int64(),
                text_of(params, "grads"), workers);
    }
  } else {
    recipe.model = shared_model(params);
  }
  settle_workers(job, params);
  recipe.exchange = exchange_in(job, definition, Op::allreduce, *recipe.model);
  if (!recipe.is_native()) recipe.exchange->options.reduction = Reduction::mean;
  if (recipe.is_native() && recipe.gradients)
    definition.skip_reason =
        "native adds in its own order, so it cannot be checked on given gradients";
  recipe.update = update_recipe(job, params);
  define_step_workload(job, recipe, definition);
}

std::string id_of(const CaseKind& kind, const json::object& params,
                  const std::vector<std::string>& always) {
  std::map<std::string, json::value> shown{{"ranks", params.at("ranks")}};
  if (params.at("device") != "cpu") shown["device"] = params.at("device");
  for (const Parameter& parameter : kind.parameters) {
    const json::value* value = params.if_contains(parameter.name);
    const json::value& usual =
        parameter.name == "workers" ? params.at("ranks") : parameter.fallback;
    if (value != nullptr && (parameter.always_in_id || *value != usual))
      shown[parameter.name] = *value;
  }
  shown.erase("op");
  // Stored reports have it so, and are compared by id.
  if (params.contains("transport") && params.at("transport") == "mpi") shown.erase("transport");
  for (const std::string& name : always) {
    if (params.contains(name)) shown[name] = params.at(name);
  }
  const std::string_view command = kind.name.substr(0, kind.name.find(' '));
  const bool has_op = params.contains("op");
  if (has_op && command != kind.name && params.at("op") != "allreduce")
    shown["op"] = params.at("op");
  std::string id = fmt::format(
      "{}/{}", command, has_op && command == kind.name ? text_of(params, "op") : kind.operation);
  for (const auto& [name, value] : shown)
    id += fmt::format("/{}={}", name, results::plain_text(value));
  return results::without_home(id);
}

/// Weights are known by their content. Reading them takes time, so that is left out for a model
/// that cannot fit in this machine, whose case will be refused.
void identify_weights(const Model& model, Case& definition) {
  if (model.values() > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4) return;
  if (const std::string digest = model.digest(); !digest.empty())
    definition.settled["model_digest"] = digest;
}

}  // namespace

const std::vector<CaseKind>& case_kinds() {
  static const std::vector<CaseKind> kinds{
      {"optim", "update", "Check and time one optimizer step", "fusedstep optim --model gpt2",
       optim_parameters(usual_model), define_optim},
      {"comm", "allreduce", "Check and time collectives",
       "mpirun -n 2 fusedstep comm --codec exact,sign -b 1M -e 64M -f 4", comm_parameters(),
       define_comm},
      {"step", "whole", "Check and time exchange plus update on a model",
       "mpirun -n 2 fusedstep step --model resnet50 --codec sign --workers 4",
       update_parameters() + exchange_parameters() + guard_parameter() +
           Parameters{by_column_parameter(),
                      {"bucket_splits", Type::list,
                       "Tensors, from 0, that each end a bucket, such as 19,35; changes no result"},
                      {"grads", Type::path,
                       "A folder of real gradients, a safetensors file for each step and worker"}},
       define_step},
      {"train", "fit", "Train a perceptron on real data, or a model on a synthetic objective",
       "mpirun -n 2 fusedstep train --workers 4 --codec exact,int8,sign",
       train_parameters() + auto_parameters(), define_train, true},
      {"checkpoint", "write", "Check and time writing and reading a checkpoint",
       "fusedstep checkpoint --model gpt2 --dir $SCRATCH --samples 3", checkpoint_parameters(),
       define_checkpoint},
      {"tune lr", "lr", "Suggest a learning rate, from a short training on rising rates",
       "fusedstep tune lr --optimizer lion --batch 512", rate_search_parameters(),
       define_rate_search, true},
      {"tune batch", "batch", "Find the largest batch that fits in memory, and the fastest",
       "fusedstep tune batch --mode binsearch --memory-limit 512M", batch_search_parameters(),
       define_batch_search, true},
      {"tune kernel", "kernel",
       "Tune the optimizer's kernels for this machine, and write a profile",
       "fusedstep tune kernel --model gpt2 --profile node.json",
       optim_parameters("resnet50") + tuner_parameters(),
       [](const Job& job, Case& definition) {
         define_tuner(job, "kernel", define_optim, definition);
       }},
      {"tune comm", "comm", "Tune the exchange for these ranks, and write a profile",
       "mpirun -n 2 fusedstep tune comm --codec int8 --profile node.json",
       comm_parameters() + tuner_parameters(), [](const Job& job, Case& definition) {
         define_tuner(job, "comm", define_comm, definition);
       }}};
  return kinds;
}

const CaseKind& find_kind(std::string_view name) {
  return detail::find_named(case_kinds(), name, "command");
}

Case define_case(const Job& job, const CaseKind& kind, const json::object& given,
                 const std::vector<std::string>& shown) {
  Case definition{};
  for (const Parameter& parameter : kind.parameters) {
    const json::value* value = given.if_contains(parameter.name);
    if (value == nullptr) value = &parameter.fallback;
    if (!value->is_null()) definition.params[parameter.name] = *value;
  }
  kind.define(job, definition);
  if (definition.params.contains("model"))
    identify_weights(*shared_model(definition.params), definition);
  definition.params["ranks"] = job.ranks().size();
  definition.params["threads"] = job.placement().threads;
  definition.params["device"] = job.fleet().kind;
  definition.id = id_of(kind, definition.params, shown);
  for (const auto& member : definition.settled) definition.params[member.key()] = member.value();
  if (definition.params.contains("codec")) definition.params.emplace("transport", "auto");
  return definition;
}

}  // namespace fusedstep::suite
