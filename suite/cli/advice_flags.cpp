#include <algorithm>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cases/step_case.hpp>
#include <fusedstep/suite/cli/advice_flags.hpp>
#include <fusedstep/suite/parse_number.hpp>

namespace fusedstep::suite {
namespace {

void set_max_error(results::AdviceRequest& request, const std::string& text) {
  const double error = parse_real(text, "--max-error");
  if (const bool is_size = error >= 0; !is_size)
    results::bad_input("--max-error: '{}' is not 0 or more", text);
  if (request.max_error && *request.max_error != error) {
    results::bad_input("--max-error takes one value, but is given both '{}' and '{}'",
                       *request.max_error, text);
  }
  request.max_error = error;
}

template <class Value>
void add_once(std::vector<Value>& values, Value value) {
  if (std::ranges::count(values, value) == 0) values.push_back(value);
}

}  // namespace

void add_advice_options(CLI::App& app, std::optional<results::AdviceRequest>& advice) {
  using Request = results::AdviceRequest;
  using Take = void (*)(Request&, const std::string&);
  // Each flag may be repeated, and `take` is called for each use.
  const auto add = [&](const char* flag, const char* placeholder, const char* help, Take take) {
    const auto take_all = [&advice, take](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) take(advice ? *advice : advice.emplace(), text);
    };
    app.add_option_function<std::vector<std::string>>(flag, take_all, help)
        ->type_name(placeholder)
        ->allow_extra_args(false);
  };
  add("--link", "RATE", "Advice: a link to project to, each way, such as 10gbit",
      [](Request& request, const std::string& text) {
        add_once(request.links, results::parse_rate(text, "--link"));
      });
  add("--compute-time", "TIME", "Advice: a step's forward and backward passes, such as 250ms",
      [](Request& request, const std::string& text) {
        add_once(request.compute_times, results::parse_duration(text, "--compute-time"));
      });
  add("--project-ranks", "N", "Advice: the ranks to project to (default: the workers)",
      [](Request& request, const std::string& text) {
        add_once(request.ranks,
                 static_cast<int>(parse_count(text, "--project-ranks", 1, max_workers)));
      });
  add("--max-error", "NUMBER", "Advice: recommend no codec with a larger relative error",
      set_max_error);
  add("--fit", "REPORT", "Advice: fit the model to this report; REPORT@RATE names its link",
      [](Request& request, const std::string& path) { request.fit_reports.push_back(path); });
}

void apply_advice_defaults(const RunOptions& run, Axes& axes) {
  const bool studies_files = find_axis(axes, grads_option_name) != nullptr;
  // A bound on an error that is never measured would rule out every codec.
  if (run.advice && run.advice->max_error && run.checks == 0 && !studies_files)
    results::bad_input("--max-error needs the errors, which the check measures; leave out -c 0");
  if (!run.advice && !studies_files) return;

  Axis* const given = find_axis(axes, codec_option_name);
  Axis& codecs = given != nullptr ? *given : axes.emplace_back(Axis{codec_option_name, {}});
  for (const CodecInfo& codec : codec_table()) {
    const bool is_compared_with = codec.name == "exact" || codec.name == "bf16";
    if (given == nullptr || (run.advice && is_compared_with))
      codecs.values.emplace_back(std::string(codec.name));
  }
}

}  // namespace fusedstep::suite
