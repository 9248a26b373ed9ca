#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include <fusedstep/suite/cases/case.hpp>
#include <fusedstep/suite/cases/option_table.hpp>
#include <fusedstep/suite/models/model.hpp>

namespace fusedstep::suite {

/// The model of the benchmarks, unless they are given another.
inline constexpr const char* default_model = "gpt2";

/// Returns what `load()` returns. As long as any case holds that, later calls with the same `key`
/// return the same object, so the cases of a plan read each model or data set once.
template <class Input, class Load>
std::shared_ptr<const Input> load_cached(const std::string& key, const Load& load) {
  static std::map<std::string, std::weak_ptr<const Input>> cache;
  std::shared_ptr<const Input> input = cache[key].lock();
  if (!input) cache[key] = input = load();
  return input;
}

/// Returns the row of `--model`, for a kind of case that always has one.
Option model_option(Member<std::string> member);

/// Loads a model, and gives `definition` its path, its note and its digests.
std::shared_ptr<const Model> load_model_for(Case& definition, const std::string& name);

}  // namespace fusedstep::suite
