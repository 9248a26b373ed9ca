#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/comm/dealing.hpp>
#include <fusedstep/comm/step/validation.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/cases/inputs.hpp>
#include <fusedstep/suite/cases/training_options.hpp>
#include <fusedstep/suite/parse_number.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/data_files.hpp>
#include <fusedstep/suite/train/layers.hpp>

namespace fusedstep::suite {
namespace {

using results::bad_input;

constexpr std::int64_t max_training_steps = std::int64_t{1} << 40;
constexpr std::int64_t default_batch = 256;
/// The result depends on the workers, so their default cannot follow the ranks. Four divide evenly
/// among 1, 2 or 4 ranks. More would slow a small job, in which one rank encodes for them all.
constexpr std::int64_t default_workers = 4;
constexpr const char* default_widths = "784-512-256-10";
constexpr std::int64_t default_perceptron_epochs = 5, default_model_epochs = 1;
constexpr double default_f16_loss_scale = 1024;
constexpr double default_slowdown = 3;

/// What a training takes for the settings of a codec that are not given. Unset means the library's
/// default. docs/performance.md has the evidence for those of `sign`.
struct CodecDefaults {
  std::optional<std::int64_t> block = {}, exact_below = {};
  const char* exact_steps = "0";
};
constexpr CodecDefaults sign_defaults{.block = 128, .exact_below = 4096, .exact_steps = "15%"};

constexpr auto schedule_shapes =
    std::to_array<Choice<ScheduleShape>>({{"constant", ScheduleShape::constant},
                                          {"warmup", ScheduleShape::warmup},
                                          {"cosine", ScheduleShape::cosine}});

/// Returns the rows of `exchange_table`, with the codecs and the defaults that a training has.
OptionTable training_exchange_table(ExchangeOptions& options) {
  OptionTable table = exchange_table(options);
  find_option(table, codec_option_name).help = detail::names_of(codec_table());
  find_option(table, "block").help =
      fmt::format("Values in a block of sign (default {}), int4 or int8 ({})", *sign_defaults.block,
                  find_codec("int8").block);
  find_option(table, "exact_below").help +=
      fmt::format(" (default 0, or with sign {})", *sign_defaults.exact_below);
  find_option(table, "residuals").help =
      "Add what the codec lost to the next step's gradients (default)";
  Option& workers = find_option(table, "workers");
  workers.field = as_workers_or_ranks(options);
  workers.help = fmt::format(
      "Logical workers, on which the result depends (default {}), or ranks for one on each rank",
      default_workers);
  return table;
}

void require_widths_fit(const std::vector<std::int64_t>& widths, const DataSet& data) {
  if (widths.front() != data.train.width()) {
    bad_input("widths starts with {}, but {} has {} values in a sample", widths.front(),
              data.files[0], data.train.width());
  }
  if (widths.back() < data.classes) {
    bad_input("widths ends with {}, but the labels of {} and {} go up to {}", widths.back(),
              data.files[1], data.files[3], data.classes - 1);
  }
}

/// Validates a training one topic after another. Each step fills in its part of the recipe, and
/// leaves its options in canonical form.
class TrainingValidator {
 public:
  TrainingValidator(ValidatedTraining& valid, const JobFacts& job)
      : job_(job),
        options_(valid.options),
        recipe_(valid.recipe),
        definition_(valid.definition),
        resolved_(valid.resolved) {}

  void run() {
    choose_task();
    choose_update();
    choose_workers();
    choose_length();
    choose_schedule();
    choose_strategy();
    choose_placement();
    // `--schedule-steps N` alone and `--steps N` are one case, and get the id of the latter.
    if (options_.schedule_steps && !options_.epochs) options_.steps = recipe_.steps;
    if (recipe_.schedule_steps.value_or(recipe_.steps) == recipe_.steps)
      options_.schedule_steps.reset();
  }

 private:
  void choose_task() {
    if (options_.data && normalized_name(*options_.data) == "synthetic")
      options_.data = "synthetic";
    if (!options_.model) {
      choose_perceptron();
      return;
    }
    if (options_.data.value_or("synthetic") != "synthetic" || options_.widths)
      bad_input("model has a synthetic objective, and so takes neither a data set nor widths");
    options_.data = "synthetic";
    const std::string& model = *options_.model;
    recipe_.model = load_model_for(definition_, is_model_path(model) ? locate(model) : model);
    if (recipe_.model->values() == 0) bad_input("the model has no values to train");
  }

  void choose_perceptron() {
    const std::string folder = options_.data.value_or(default_data_folder);
    std::vector<std::int64_t>& widths = recipe_.widths;
    widths = parse_widths(options_.widths.value_or(default_widths));
    load_data(options_.data && folder != "synthetic" ? locate(folder) : folder);
    if (recipe_.data && !recipe_.data->files.empty()) {
      if (!options_.widths) {
        widths.front() = recipe_.data->train.width();
        widths.back() = recipe_.data->classes;
      }
      require_widths_fit(widths, *recipe_.data);
      definition_.inputs = recipe_.data->files;
    }
    recipe_.model = std::make_shared<const Model>(perceptron_model(widths, job_.seed));
    definition_.digests.shapes = recipe_.model->shapes_digest();
    if (recipe_.data) definition_.digests.data = recipe_.data->digest;

    const std::string widths_text = fmt::to_string(fmt::join(widths, "-"));
    if (options_.widths) options_.widths = widths_text;
    resolved_["widths"] = widths_text;
    resolved_["data"] = folder;
  }

  /// Returns where the input that an option names is read from, and records that in the recipe.
  std::string locate(const std::string& named) {
    std::string path = options_.input_path.empty() ? named : options_.input_path;
    std::error_code ignored;
    recipe_.input_path = std::filesystem::absolute(path, ignored);
    return path;
  }

  /// If the default data set is not installed, the case records that, and validation goes on.
  void load_data(const std::string& folder) {
    if (folder == "synthetic") {
      const std::int64_t inputs = recipe_.widths.front();
      const std::int64_t classes = recipe_.widths.back();
      // The line break keeps this key apart from the names of folders.
      recipe_.data = load_cached<DataSet>(fmt::format("\n{} {}", inputs, classes), [&] {
        return std::make_shared<const DataSet>(synthetic_data_set(inputs, classes));
      });
      return;
    }
    try {
      recipe_.data = load_cached<DataSet>(
          folder, [&] { return std::make_shared<const DataSet>(load_data_set(folder)); });
    } catch (const std::invalid_argument& error) {
      if (options_.data) throw;
      definition_.unmet_requirement = error.what();
    }
  }

  void choose_update() {
    const DataType type = options_.update.weights_type();
    if (type == DataType::f64 || type == DataType::int8)
      bad_input("dtype is {}, but layers are f32, bf16 or f16", to_string(type));
    // Mixed precision in f16 has dynamic loss scaling by default, which the id does not show.
    UpdateOptions update = options_.update;
    if (type == DataType::f16 && !update.grad_scale && update.dynamic_scale.value_or(true)) {
      update.dynamic_scale = true;
      update.grad_scale = default_f16_loss_scale;
      resolved_["dynamic_scale"] = true;
      resolved_["grad_scale"] = default_f16_loss_scale;
    }
    recipe_.update = validate_update(update, job_.seed);
    options_.update.dtype = update.dtype;

    // A mean that has passed the exchange's guard can still overflow when it is rounded to f16, but
    // not in any other type. So only f16 needs the optimizer's guard as well.
    bool& guard = options_.exchange.guard;
    recipe_.update.step.guard |= type == DataType::f16 && guard;
    guard |= recipe_.update.step.guard;

    recipe_.types = tensor_types(*recipe_.model, type, options_.fp32_layers.value());
    if (type == DataType::f32) options_.fp32_layers.reset();
  }

  void choose_workers() {
    definition_.worker_source = resolve_workers(options_.exchange, job_.ranks, default_workers);
    if (definition_.worker_source == WorkerSource::kind && job_.ranks > default_workers) {
      bad_input(
          "there are {0} ranks for the default of {1} workers. Give --workers {0} or more, which "
          "changes the result; --workers ranks, for one on each rank of any job; or --workers {1}, "
          "which leaves ranks without one",
          job_.ranks, default_workers);
    }
  }

  std::int64_t choose_batch() {
    if (options_.batch == default_batch) options_.batch.reset();
    if (!options_.batch_per_worker)
      return require_in_range("batch", options_.batch.value_or(default_batch), 1, INT32_MAX);
    if (options_.batch) bad_input("give either batch or batch_per_worker");
    const std::int64_t workers = options_.exchange.workers.value();
    return workers *
           require_in_range("batch_per_worker", *options_.batch_per_worker, 1, INT32_MAX / workers);
  }

  void choose_length() {
    recipe_.batches = {
        .epoch_samples = recipe_.data ? recipe_.data->train.count() : synthetic_samples,
        .size = choose_batch()};
    recipe_.has_default_length = !options_.steps && !options_.epochs && !options_.schedule_steps;
    if (options_.schedule_steps) {
      recipe_.given_schedule_steps =
          require_in_range("schedule_steps", *options_.schedule_steps, 1, max_training_steps);
    }
    recipe_.steps = require_in_range("steps", options_.steps.value_or(max_training_steps), 1,
                                     max_training_steps);
    const std::int64_t epoch_steps = recipe_.batches.steps_per_epoch();
    if (options_.epochs) {
      const std::int64_t epochs = require_in_range("epochs", *options_.epochs, 1, INT32_MAX);
      recipe_.steps = std::min(recipe_.steps, epochs * epoch_steps);
    } else if (!options_.steps) {
      const std::int64_t epochs = options_.model ? default_model_epochs : default_perceptron_epochs;
      recipe_.steps = options_.schedule_steps.value_or(epochs * epoch_steps);
    }
    resolved_["batch"] = recipe_.batches.size;
    resolved_["steps"] = recipe_.steps;
  }

  void choose_schedule() {
    const char* const default_warmup = options_.schedule == ScheduleShape::warmup ? "10%" : "0";
    recipe_.schedule = {
        .lr = recipe_.update.settings().lr,
        .warmup_steps = count_steps("warmup_steps", options_.warmup_steps.value_or(default_warmup)),
        .cosine_end = options_.schedule == ScheduleShape::cosine ? use_schedule_steps() : 0};
    resolved_["lr"] = recipe_.schedule.lr;
    resolved_["warmup_steps"] = recipe_.schedule.warmup_steps;
  }

  void choose_strategy() {
    ExchangeOptions& given = options_.exchange;
    if (given.codec == "native")
      bad_input("train takes no codec native, whose sums have no fixed order");
    CodecDefaults defaults = given.codec == "sign" ? sign_defaults : CodecDefaults{};
    if (given.by_column.value_or(false)) defaults.block.reset();

    // `validate_exchange` unsets a setting that equals the library's default. Where a training has
    // another default, the id must instead show the setting unless it equals that one.
    EncodingOptions& encoding = given.encoding;
    if (!encoding.block) encoding.block = defaults.block;
    if (!encoding.exact_below) encoding.exact_below = defaults.exact_below;
    const EncodingOptions used = encoding;
    const ExchangeConfig exchange = validate_exchange(given, Op::allreduce, *recipe_.model, job_);
    if (defaults.block) {
      resolved_["block"] = used.block.value();
      encoding.block = used.block != defaults.block ? used.block : std::nullopt;
    }
    if (defaults.exact_below) {
      resolved_["exact_below"] = used.exact_below.value();
      encoding.exact_below =
          used.exact_below != defaults.exact_below ? used.exact_below : std::nullopt;
    }
    definition_.transport = recipe_.placement.transport = exchange.transport;

    Strategy& strategy = recipe_.strategy;
    strategy = {.exchange = exchange.options,
                .distribute_after_samples = options_.distribute_after_samples,
                .exact_steps =
                    count_steps("exact_steps", options_.exact_steps.value_or(defaults.exact_steps)),
                .residual_decay = options_.residual_decay.value_or(Strategy().residual_decay),
                .asynchronous = options_.async};
    strategy.exchange.reduction = Reduction::mean;
    detail::require_valid_strategy(strategy);

    const bool lossy = find_codec(given.codec).lossy;
    if (!lossy || options_.exact_steps == defaults.exact_steps) options_.exact_steps.reset();
    if (!lossy || options_.residual_decay == Strategy().residual_decay)
      options_.residual_decay.reset();
    if (lossy) {
      resolved_["exact_steps"] = strategy.exact_steps;
      resolved_["residual_decay"] = strategy.residual_decay;
    } else {
      strategy.exact_steps = 0;
    }
  }

  void choose_placement() {
    WorkPlacement& placement = recipe_.placement;
    placement.overlap = options_.overlap.value_or(true);
    if (placement.overlap) options_.overlap.reset();

    const std::string speeds = normalized_name(options_.speeds);
    placement.measures_speeds = speeds == "auto" || speeds == "measured";
    if (!placement.measures_speeds && speeds != "even") {
      for (const std::string_view word : split(options_.speeds, ","))
        placement.speeds.push_back(parse_real(word, "speeds (even, auto, or one for each rank)"));
      if (std::ssize(placement.speeds) != job_.ranks)
        bad_input("there are {} speeds for {} ranks", placement.speeds.size(), job_.ranks);
      // The result is not needed yet, but the call refuses bad speeds.
      deal_by_speed(recipe_.strategy.exchange.workers, placement.speeds);
    }
    if (!options_.slow_rank) {
      if (options_.slowdown) bad_input("slowdown needs slow_rank");
      return;
    }
    const double slowdown = options_.slowdown.value_or(default_slowdown);
    const bool in_range = slowdown >= 1 && slowdown <= 1000;
    if (!in_range) bad_input("slowdown is {}; it must be from 1 to 1000", slowdown);
    options_.slowdown = slowdown;
    if (require_in_range("slow_rank", *options_.slow_rank, 0, job_.ranks - 1) == job_.rank)
      placement.slowdown = slowdown;
  }

  /// Returns the number of steps that the schedule is laid out for, and records in the recipe that
  /// the result depends on it.
  std::int64_t use_schedule_steps() {
    return recipe_.schedule_steps.emplace(recipe_.given_schedule_steps.value_or(recipe_.steps));
  }

  /// Reads a number of steps, or a percentage of the schedule's such as "15%", rounded down.
  std::int64_t count_steps(const char* name, std::string_view text) {
    if (!text.ends_with('%'))
      return static_cast<std::int64_t>(parse_count(text, name, 0, max_training_steps));
    const double percent = parse_real(text.substr(0, text.size() - 1), name);
    const bool in_range = percent >= 0 && percent <= 100;
    if (!in_range) bad_input("{} is {}; a share must be from 0% to 100%", name, text);
    return static_cast<std::int64_t>(percent * static_cast<double>(use_schedule_steps()) / 100);
  }

  const JobFacts& job_;
  TrainingOptions& options_;
  TrainRecipe& recipe_;
  Case& definition_;
  Arguments& resolved_;
};

}  // namespace

OptionTable option_table(TrainingOptions& options) {
  const OptionTable task{
      {"data", as_input_folder(&options.data),
       "A folder of IDX files (default: Debian's Fashion-MNIST), or synthetic"},
      {"widths", as_words(&options.widths),
       fmt::format("Of the perceptron (default {}, or the data's own ends)", default_widths)},
      {"model", as_model(&options.model), "Train these tensors on a synthetic objective instead"},
      {"batch", as_count(&options.batch),
       fmt::format("Samples in a step, of all workers together (default {})", default_batch)},
      {"batch_per_worker", as_count(&options.batch_per_worker),
       "The same for each worker. With --workers ranks, this scales weakly"},
      {"steps", as_count(&options.steps), "Stop after so many steps"},
      {"epochs", as_count(&options.epochs),
       fmt::format("Stop after so many epochs (default {}, or with --model {})",
                   default_perceptron_epochs, default_model_epochs)},
      {"schedule", as_choice(&options.schedule, schedule_shapes, "schedule"),
       "Of the rate: constant, warmup (and then constant), cosine"},
      {"schedule_steps", as_count(&options.schedule_steps),
       "Lay the schedule and shares out for so many steps, by default also the run's length"},
      {"warmup_steps", as_words(&options.warmup_steps),
       "The rate rises for so many steps, or a share such as 5%"},
      optimizer_option(options.update)};
  const OptionTable precision{{"dtype", as_data_type(&options.update.dtype, "dtype"),
                               "Of the layers: f32 (default), bf16, f16"},
                              {"fp32_layers", as_words(&options.fp32_layers),
                               "Kept in f32: names, numbers from 0, first, last or none"},
                              {"state", as_data_type(&options.update.rule.state, "state"),
                               "The optimizer's state: f32 (default), bf16, int8"}};
  const OptionTable strategy{
      by_column_option(options.exchange),
      {"guard", as_flag(&options.exchange.guard), "Skip a step whose gradients are not finite"},
      {"exact_steps", as_words(&options.exact_steps),
       fmt::format(
           "The first exchanges are exact: so many, or a share (default {}, or with sign {})",
           CodecDefaults().exact_steps, sign_defaults.exact_steps)},
      {"residual_decay", as_real(&options.residual_decay),
       "Multiply the residuals by this after each step"},
      {"distribute_after_samples", as_count(&options.distribute_after_samples),
       "Until then each rank takes whole batches alone"},
      {"async", as_flag(&options.async),
       "Apply the last step's gradients while this step's travel"},
      {"overlap", as_flag(&options.overlap),
       "Send gradients while the backward pass goes on (default)"},
      {"speeds", as_words(&options.speeds),
       "Deal workers by these, such as 3,1; auto measures them"},
      {"slow_rank", as_count(&options.slow_rank),
       "Have this rank work more slowly, to try --speeds"},
      {"slowdown", as_real(&options.slowdown),
       fmt::format("How many times as long it takes (default {})", default_slowdown)}};
  return join_tables({task, hyperparameter_table(options.update), precision,
                      scaling_table(options.update), training_exchange_table(options.exchange),
                      strategy});
}

ValidatedTraining validate_training(TrainingOptions options, const JobFacts& job) {
  ValidatedTraining valid{.options = std::move(options)};
  TrainingValidator(valid, job).run();
  return valid;
}

TrainingOptions trial_training(TrainingOptions options, std::int64_t steps) {
  options.steps = steps;
  options.epochs.reset();
  options.schedule = ScheduleShape::constant;
  options.schedule_steps.reset();
  options.warmup_steps.reset();
  return options;
}

}  // namespace fusedstep::suite
