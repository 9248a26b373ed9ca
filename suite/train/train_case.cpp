#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/comm/step/validation.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/bench/case_parts.hpp>
#include <fusedstep/suite/bench/optimizer_parameters.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/data_files.hpp>
#include <fusedstep/suite/train/layers.hpp>
#include <fusedstep/suite/train/train_case.hpp>

namespace fusedstep::suite {
namespace {

namespace json = boost::json;
using results::bad_input;
using Type = Parameter::Type;

constexpr std::int64_t max_steps = std::int64_t{1} << 40;
constexpr std::int64_t usual_batch = 256;
/// The result depends on the workers, so their default cannot follow the ranks. Four divide evenly
/// among 1, 2 or 4 ranks. More would slow a small job, in which one rank encodes for them all.
constexpr std::int64_t usual_workers = 4;

/// What a codec trains with where nothing else is given. docs/performance.md has the evidence.
json::object usual_recipe(const std::string& codec) {
  json::object recipe{{"exact_steps", "0"}, {"residual_decay", 1.0}};
  if (codec != "sign") return recipe;
  recipe["block"] = 128;
  recipe["exact_below"] = 4096;
  recipe["exact_steps"] = "15%";
  return recipe;
}

std::int64_t count_in(const json::object& params, const char* key, std::int64_t least,
                      std::int64_t most) {
  const std::int64_t count = params.at(key).as_int64();
  if (count < least || count > most)
    bad_input("{} is {}; it must be from {} to {}", key, count, least, most);
  return count;
}

/// The steps that the schedule is laid out for. Asking for them notes that they matter.
std::int64_t planned_steps(TrainRecipe& recipe) {
  return recipe.schedule_steps.emplace(recipe.given_schedule_steps.value_or(recipe.steps));
}

/// A number of steps, or a share of them such as "15%", rounded down.
std::int64_t steps_in(std::string_view text, const char* key, TrainRecipe& recipe) {
  if (!text.ends_with('%')) return static_cast<std::int64_t>(parse_count(text, key, 0, max_steps));
  const double percent = parse_real(text.substr(0, text.size() - 1), key);
  const bool in_range = percent >= 0 && percent <= 100;
  if (!in_range) bad_input("{} is {}; a share must be from 0% to 100%", key, text);
  return static_cast<std::int64_t>(percent * static_cast<double>(planned_steps(recipe)) / 100);
}

void require_fitting(const std::vector<std::int64_t>& widths, const DataSet& data) {
  if (widths.front() != data.train.width()) {
    bad_input("widths starts with {}, but {} has {} values in a sample", widths.front(),
              data.files[0], data.train.width());
  }
  if (widths.back() < data.classes) {
    bad_input("widths ends with {}, but the labels of {} and {} go up to {}", widths.back(),
              data.files[1], data.files[3], data.classes - 1);
  }
}

/// Without Debian's data, the rest of the case is still checked, and it says what it lacks.
void choose_perceptron(const Job& job, Case& definition, TrainRecipe& recipe) {
  json::object& params = definition.params;
  const std::string place = params.contains("data") ? text_of(params, "data") : usual_data;
  const bool has_widths = params.contains("widths");
  recipe.widths = parse_widths(has_widths ? text_of(params, "widths") : "784-512-256-10");
  std::vector<std::int64_t>& widths = recipe.widths;
  if (place == "synthetic") {
    recipe.data =
        shared<DataSet>(fmt::format("\n{} {}", widths.front(), widths.back()), [&](auto&) {
          return std::make_shared<const DataSet>(synthetic_data_set(widths.front(), widths.back()));
        });
  } else {
    try {
      recipe.data = shared<DataSet>(
          place, [&](auto&) { return std::make_shared<const DataSet>(load_data_set(place)); });
    } catch (const std::invalid_argument& error) {
      if (params.contains("data")) throw;
      definition.lack = error.what();
    }
  }
  if (recipe.data && !recipe.data->files.empty()) {
    if (!has_widths) widths = {recipe.data->train.width(), 512, 256, recipe.data->classes};
    require_fitting(widths, *recipe.data);
    definition.inputs = recipe.data->files;
  }
  (has_widths ? params : definition.settled)["widths"] = fmt::to_string(fmt::join(widths, "-"));
  definition.settled["data"] = place;
  if (recipe.data) definition.settled["data_digest"] = recipe.data->digest;
  recipe.model = std::make_shared<const Model>(perceptron_model(widths, job.options().seed));
}

void choose_task(const Job& job, Case& definition, TrainRecipe& recipe) {
  json::object& params = definition.params;
  if (params.contains("data") && folded(text_of(params, "data")) == "synthetic")
    params["data"] = "synthetic";
  if (!params.contains("model")) {
    choose_perceptron(job, definition, recipe);
    return;
  }
  if (params.emplace("data", "synthetic").first->value() != "synthetic" ||
      params.contains("widths"))
    bad_input("model has a synthetic objective, and so takes neither a data set nor widths");
  recipe.model = shared_model(params);
  if (recipe.model->values() == 0) bad_input("the model has no values to train");
  definition.note = recipe.model->note;
}

void choose_update(const Job& job, Case& definition, TrainRecipe& recipe) {
  json::object& params = definition.params;
  const DataType type = weights_type_of(params);
  if (type == DataType::f64 || type == DataType::int8)
    bad_input("dtype is {}, but layers are f32, bf16 or f16", to_string(type));
  json::object complete = params;
  if (type == DataType::f16 && !params.contains("grad_scale") &&
      complete.emplace("dynamic_scale", true).first->value() == true)
    complete["grad_scale"] = 1024.0;
  recipe.update = update_recipe(job, complete);
  for (const auto& member : complete)
    (params.contains(member.key()) || member.key() == "dtype" ? params
                                                              : definition.settled)[member.key()] =
        member.value();
  // What passes the exchange's guard is finite in any other type.
  recipe.update.step.guard |= type == DataType::f16 && params.at("guard").as_bool();
  params["guard"] = params.at("guard").as_bool() || recipe.update.step.guard;

  recipe.types = tensor_types(*recipe.model, type, text_of(params, "fp32_layers"));
  if (type == DataType::f32) params.erase("fp32_layers");
}

void choose_workers(const Job& job, json::object& params) {
  if (!params.contains("workers") && !params.contains("groups")) {
    if (const int ranks = job.ranks().size(); ranks > usual_workers) {
      bad_input(
          "there are {0} ranks for the default of {1} workers. Give --workers {0} or more, which "
          "changes the result; --workers ranks, for one on each rank of any job; or --workers {1}, "
          "which leaves ranks without one",
          ranks, usual_workers);
    }
    params["workers"] = usual_workers;
  }
  if (params.contains("workers") && params.at("workers") == one_worker_per_rank)
    params.erase("workers");
  settle_workers(job, params);
}

std::int64_t choose_batch(Case& definition) {
  json::object& params = definition.params;
  if (!params.contains("batch_per_worker")) return count_in(params, "batch", 1, INT32_MAX);
  if (params.at("batch") != usual_batch) bad_input("give either batch or batch_per_worker");
  const std::int64_t workers = params.at("workers").as_int64();
  const std::int64_t batch = workers * count_in(params, "batch_per_worker", 1, INT32_MAX / workers);
  definition.settled["batch"] = batch;
  return batch;
}

void choose_length(Case& definition, TrainRecipe& recipe) {
  const json::object& params = definition.params;
  recipe.batches = {recipe.data ? recipe.data->train.count() : synthetic_samples,
                    choose_batch(definition)};
  recipe.has_default_length =
      !params.contains("steps") && !params.contains("epochs") && !params.contains("schedule_steps");
  const std::int64_t usual_epochs = recipe.widths.empty() ? 1 : 5;
  if (params.contains("schedule_steps"))
    recipe.given_schedule_steps = count_in(params, "schedule_steps", 1, max_steps);
  recipe.steps = params.contains("steps") ? count_in(params, "steps", 1, max_steps) : max_steps;
  if (params.contains("epochs")) {
    const std::int64_t epochs = count_in(params, "epochs", 1, INT32_MAX);
    recipe.steps = std::min(recipe.steps, epochs * recipe.batches.in_epoch());
  } else if (!params.contains("steps")) {
    recipe.steps = recipe.given_schedule_steps.value_or(usual_epochs * recipe.batches.in_epoch());
  }

  const std::string schedule = text_of(params, "schedule");
  if (schedule != "constant" && schedule != "cosine" && schedule != "warmup")
    detail::refuse_unknown("schedule", schedule, "constant, warmup, cosine");
  const char* const usual_warmup = schedule == "warmup" ? "10%" : "0";
  recipe.schedule = {
      recipe.update.settings().lr,
      steps_in(params.contains("warmup_steps") ? text_of(params, "warmup_steps") : usual_warmup,
               "warmup_steps", recipe),
      schedule == "cosine" ? planned_steps(recipe) : 0};
  definition.settled["steps"] = recipe.steps;
  definition.settled["lr"] = recipe.schedule.lr;
  definition.settled["warmup_steps"] = recipe.schedule.warmup_steps;
}

void choose_strategy(const Job& job, Case& definition, TrainRecipe& recipe) {
  json::object& params = definition.params;
  const std::string codec = text_of(params, "codec");
  if (codec == "native") bad_input("train takes no codec native, whose sums have no fixed order");
  json::object usual = usual_recipe(codec);
  if (params.contains("by_column") && params["by_column"] == true) usual.erase("block");
  json::object chosen;
  for (const auto& member : usual)
    chosen[member.key()] = params.emplace(member.key(), member.value()).first->value();

  const ExchangeRecipe exchange = exchange_in(job, definition, Op::allreduce, *recipe.model);
  Strategy& strategy = recipe.strategy;
  strategy = {exchange.options, count_in(params, "distribute_after_samples", 0, INT64_MAX),
              steps_in(text_of(chosen, "exact_steps"), "exact_steps", recipe),
              chosen["residual_decay"].as_double(), params.at("async").as_bool()};
  strategy.exchange.reduction = Reduction::mean;
  detail::require_valid_strategy(strategy);
  recipe.placement.transport = exchange.transport;

  const bool lossy = find_codec(codec).lossy;
  if (!lossy) strategy.exact_steps = 0;
  // An id shows only what departs from the codec's recipe.
  for (const auto& member : chosen) {
    params[member.key()] = member.value();
    if (!lossy || member.value() == usual[member.key()]) params.erase(member.key());
    if (lossy) definition.settled[member.key()] = member.value();
  }
  if (lossy) definition.settled["exact_steps"] = strategy.exact_steps;
}

void choose_crew(const Ranks& ranks, json::object& params, TrainRecipe& recipe) {
  WorkPlacement& placement = recipe.placement;
  const std::string speeds = text_of(params, "speeds");
  placement.measures_speeds = folded(speeds) == "auto" || folded(speeds) == "measured";
  if (!placement.measures_speeds && folded(speeds) != "even") {
    for (const std::string_view word : split(speeds, ","))
      placement.speeds.push_back(parse_real(word, "speeds (even, auto, or one for each rank)"));
    if (std::ssize(placement.speeds) != ranks.size())
      bad_input("there are {} speeds for {} ranks", placement.speeds.size(), ranks.size());
    deal_by_speed(recipe.strategy.exchange.workers, placement.speeds);
  }
  if (!params.contains("slow_rank")) {
    if (params.contains("slowdown")) bad_input("slowdown needs slow_rank");
    return;
  }
  const double slowdown = params.emplace("slowdown", 3.0).first->value().as_double();
  const bool in_range = slowdown >= 1 && slowdown <= 1000;
  if (!in_range) bad_input("slowdown is {}; it must be from 1 to 1000", slowdown);
  if (count_in(params, "slow_rank", 0, ranks.size() - 1) == ranks.rank())
    placement.slowdown = slowdown;
}

/// Those of `step`, with the codecs and the defaults that a training has.
Parameters exchange_parameters_of_training() {
  Parameters all = exchange_parameters();
  const auto named = [&](const char* name) -> Parameter& {
    return *std::ranges::find(all, name, &Parameter::name);
  };
  const json::object sign = usual_recipe("sign");
  named("codec").help = detail::names_of(codec_table());
  named("block").help = fmt::format("Values in a block of sign (default {}), int4 or int8 ({})",
                                    sign.at("block").as_int64(), find_codec("int8").block);
  named("exact_below").help +=
      fmt::format(" (default 0, or with sign {})", sign.at("exact_below").as_int64());
  named("residuals").help = "Add what the codec lost to the next step's gradients (default)";
  named("workers").type = Type::count_or_ranks;
  named("workers").help = fmt::format(
      "Logical workers, on which the result depends (default {}), or ranks for one on each rank",
      usual_workers);
  return all;
}

}  // namespace

std::vector<Parameter> train_parameters() {
  const Parameters what{
      {"data", Type::path, "A folder of IDX files (default: Debian's Fashion-MNIST), or synthetic"},
      {"widths", Type::words, "Of the perceptron (default 784-512-256-10, or the data's own ends)"},
      {"model", Type::model, "Train these tensors on a synthetic objective instead"},
      {"batch", Type::count, "Samples in a step, of all workers together", usual_batch},
      {"batch_per_worker", Type::count,
       "The same for each worker. With --workers ranks, this scales weakly"},
      {"steps", Type::count, "Stop after so many steps"},
      {"epochs", Type::count, "Stop after so many epochs (default 5, or with --model 1)"},
      {"schedule", Type::name, "Of the rate: constant, warmup (and then constant), cosine",
       "cosine"},
      {"schedule_steps", Type::count,
       "Lay the schedule and shares out for so many steps, by default also the run's length"},
      {"warmup_steps", Type::words, "The rate rises for so many steps, or a share such as 5%"},
      {"optimizer", Type::name, detail::names_of(rule_table()), "adamw", true}};
  const Parameters storage{
      {"dtype", Type::name, "Of the layers: f32 (default), bf16, f16"},
      {"fp32_layers", Type::words, "Kept in f32: names, numbers from 0, first, last or none",
       "last"},
      {"state", Type::name, "The optimizer's state: f32 (default), bf16, int8"}};
  const Parameters how{
      by_column_parameter(),
      {"guard", Type::flag, "Skip a step whose gradients are not finite", true},
      {"exact_steps", Type::words,
       "The first exchanges are exact: so many, or a share (default 0, or with sign 15%)"},
      {"residual_decay", Type::real, "Multiply the residuals by this after each step"},
      {"distribute_after_samples", Type::count, "Until then each rank takes whole batches alone",
       0},
      {"async", Type::flag, "Apply the last step's gradients while this step's travel", false},
      {"speeds", Type::words, "Deal workers by these, such as 3,1; auto measures them", "even"},
      {"slow_rank", Type::count, "Have this rank work more slowly, to try --speeds"},
      {"slowdown", Type::real, "How many times as long it takes (default 3)"}};
  return what + setting_parameters() + storage + step_parameters() +
         exchange_parameters_of_training() + how;
}

TrainRecipe train_recipe(const Job& job, Case& definition) {
  TrainRecipe recipe;
  choose_task(job, definition, recipe);
  choose_update(job, definition, recipe);
  choose_workers(job, definition.params);
  choose_length(definition, recipe);
  choose_strategy(job, definition, recipe);
  choose_crew(job.ranks(), definition.params, recipe);
  definition.settled["shapes"] = recipe.model->shapes_digest();
  json::object& params = definition.params;
  if (params.contains("schedule_steps") && !params.contains("epochs"))
    params["steps"] = recipe.steps;
  if (recipe.schedule_steps.value_or(recipe.steps) == recipe.steps) params.erase("schedule_steps");
  return recipe;
}

}  // namespace fusedstep::suite
