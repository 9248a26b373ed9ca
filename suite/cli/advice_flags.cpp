#include <algorithm>

#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/units.hpp>
#include <fusedstep/suite/cli/advice_flags.hpp>
#include <fusedstep/suite/job/parameter.hpp>

namespace fusedstep::suite {
namespace {

void set_max_error(results::AdviceRequest& request, const std::string& text) {
  const double error =
      read_parameter(Parameter::Type::real, results::Node(boost::json::string(text), "--max-error"))
          .as_double();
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

std::vector<AdviceFlag> advice_flags(std::optional<results::AdviceRequest>& advice) {
  const auto asked = [&advice]() -> results::AdviceRequest& {
    return advice ? *advice : advice.emplace();
  };
  return {{"--link", "RATE", "Advice: a link to project to, each way, such as 10gbit",
           [=](const std::string& text) {
             add_once(asked().links, results::parse_rate(text, "--link"));
           }},
          {"--compute-time", "TIME", "Advice: a step's forward and backward passes, such as 250ms",
           [=](const std::string& text) {
             add_once(asked().compute_times, results::parse_duration(text, "--compute-time"));
           }},
          {"--project-ranks", "N", "Advice: the ranks to project to (default: the workers)",
           [=](const std::string& text) {
             add_once(asked().ranks,
                      static_cast<int>(parse_count(text, "--project-ranks", 1, max_workers)));
           }},
          {"--max-error", "NUMBER", "Advice: recommend no codec with a larger relative error",
           [=](const std::string& text) { set_max_error(asked(), text); }},
          {"--fit", "REPORT", "Advice: fit the model to this report; REPORT@RATE names its link",
           [=](const std::string& path) { asked().fit_reports.push_back(path); }}};
}

void require_errors_for_advice(const std::optional<results::AdviceRequest>& advice,
                               const boost::json::object& axes, int checks) {
  if (advice && advice->max_error && checks == 0 && !axes.contains("grads"))
    results::bad_input("--max-error needs the errors, which the check measures; leave out -c 0");
}

void fill_codecs(boost::json::object& axes, bool for_advice) {
  const bool has_some = axes.contains("codec");
  if (!for_advice && !axes.contains("grads")) return;
  boost::json::array& codecs = has_some ? axes["codec"].as_array() : axes["codec"].emplace_array();
  for (const CodecInfo& codec : codec_table()) {
    if (!has_some || (for_advice && (codec.name == "exact" || codec.name == "bf16")))
      codecs.emplace_back(codec.name);
  }
}

}  // namespace fusedstep::suite
