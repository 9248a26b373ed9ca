#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/case_parts.hpp>
#include <fusedstep/suite/bench/optimizer_parameters.hpp>

namespace fusedstep::suite {

namespace json = boost::json;
using results::bad_input;

std::vector<Parameter> operator+(std::vector<Parameter> left, const std::vector<Parameter>& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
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

std::int64_t settle_workers(const Job& job, json::object& params) {
  const std::vector<std::int64_t> groups = numbers_in(params, "groups");
  std::int64_t usual = groups.empty() ? job.ranks().size() : 0;
  for (const std::int64_t size : groups) usual += std::min<std::int64_t>(size, max_workers + 1);
  const std::int64_t workers = params.emplace("workers", usual).first->value().as_int64();
  if (workers < 1 || workers > max_workers) {
    bad_input("workers is {}; it must be from 1 to {}", workers, max_workers);
  }
  return workers;
}

ExchangeRecipe exchange_in(const Job& job, Case& definition, Op op, const Model& model) {
  ExchangeRecipe recipe = exchange_recipe(definition.params, op, model);
  recipe.options.bucket_bytes = job.options().bucket_bytes;
  recipe.options.encoding.seed = job.options().seed;
  job.require_transport(recipe.transport);
  return recipe;
}

std::shared_ptr<const Model> shared_model(const json::object& params) {
  return shared<Model>(text_of(params, "model"), [](const std::string& name) {
    return std::make_shared<const Model>(load_model(name));
  });
}

}  // namespace fusedstep::suite
