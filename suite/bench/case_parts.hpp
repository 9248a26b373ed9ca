#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <fusedstep/suite/bench/exchange_recipe.hpp>
#include <fusedstep/suite/bench/update_part.hpp>

// What the definitions of several kinds of case have in common.
namespace fusedstep::suite {

std::vector<Parameter> operator+(std::vector<Parameter> left, const std::vector<Parameter>& right);

std::string text_of(const boost::json::object& params, const char* name);

/// Checks the optimizer's settings, and leaves each type in one spelling.
UpdateRecipe update_recipe(const Job& job, boost::json::object& params);

/// Gives `params` its workers, unless it has them.
std::int64_t settle_workers(const Job& job, boost::json::object& params);

ExchangeRecipe exchange_in(const Job& job, Case& definition, Op op, const Model& model);

/// Cases of one plan that name one model, data set or folder of gradients share it.
template <class Loaded, class Load>
std::shared_ptr<const Loaded> shared(const std::string& name, const Load& load) {
  static std::map<std::string, std::weak_ptr<const Loaded>> all;
  std::shared_ptr<const Loaded> loaded = all[name].lock();
  if (!loaded) all[name] = loaded = load(name);
  return loaded;
}

std::shared_ptr<const Model> shared_model(const boost::json::object& params);

}  // namespace fusedstep::suite
