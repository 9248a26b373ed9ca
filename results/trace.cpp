#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <set>

#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/table.hpp>
#include <fusedstep/results/trace.hpp>

namespace fusedstep::results {
namespace {

std::vector<std::string> texts_in(const Node& list) {
  std::vector<std::string> texts;
  for (const Node& item : list.items()) texts.push_back(item.text());
  return texts;
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& name) : path(name), file_(name, std::ios::binary) {
    if (!file_) bad_input("cannot open {}: {}", path, std::strerror(errno));
    const std::optional<std::string> line = next_line();
    if (!line || line->find("fusedstep-trace/") == std::string::npos)
      bad_input("{} is no trace; train --trace FILE writes one", path);
    const json::value header = parse_json(*line, path, Syntax::typed, lines_);
    const Node top(header, place());
    if (top.at("schema").text() != trace_schema)
      top.fail(fmt::format("this build reads {}, not {}", trace_schema, top.at("schema").text()));
    settings = top.at("settings").object();
    tensors = texts_in(top.at("tensors"));
    if (!advance()) bad_input("{} has no steps", path);
  }

  /// Returns false, and keeps the last step, at the end.
  bool advance() {
    const std::optional<std::string> line = next_line();
    // A training that was killed may have written a part of its last line.
    if (!line || (file_.eof() && line->find('}') == std::string::npos)) return false;
    const json::value object = parse_json(*line, path, Syntax::typed, lines_);
    const Node top(object, place());
    const std::int64_t next = top.at("step").count();
    if (step >= 0 && next - 1 != step) top.fail(fmt::format("step {} follows step {}", next, step));
    step = next;
    digests = texts_in(top.at("digests"));
    if (digests.size() != tensors.size())
      top.fail(fmt::format("there are {} digests for {} tensors", digests.size(), tensors.size()));
    return true;
  }

  /// Where the next line starts, or -1 if the last had no end.
  std::int64_t position() { return file_.tellg(); }

  std::string path;
  json::object settings;
  std::vector<std::string> tensors, digests;
  std::int64_t step = -1;

 private:
  std::string place() const { return fmt::format("{}, line {}", path, lines_); }

  std::optional<std::string> next_line() {
    constexpr std::size_t longest = 256 << 20;
    for (std::string line; file_.good(); line.clear()) {
      ++lines_;
      for (char c = 0; file_.get(c) && c != '\n'; line += c) {
        if (line.size() == longest) bad_input("{} is longer than 256 MiB", place());
      }
      if (file_.bad()) bad_input("cannot read {}: {}", path, std::strerror(errno));
      if (line.find_first_not_of(" \t\r") != std::string::npos) return line;
    }
    return std::nullopt;
  }

  std::ifstream file_;
  std::int64_t lines_ = 0;
};

/// How much of a file is a trace of those tensors that ends just before `step`. 0 or less for none.
std::int64_t bytes_before(const std::string& path, const std::vector<std::string>& tensors,
                          std::int64_t step) {
  if (std::error_code absent; step == 0 || !std::filesystem::is_regular_file(path, absent))
    return 0;
  try {
    TraceReader trace(path);
    for (bool more = true; more && trace.step < step - 1;) more = trace.advance();
    return trace.tensors == tensors && trace.step == step - 1 ? trace.position() : 0;
  } catch (const std::invalid_argument&) {
    return 0;
  }
}

void require_same_tensors(const TraceReader& a, const TraceReader& b) {
  if (a.tensors == b.tensors) return;
  const auto [mine, theirs] = std::ranges::mismatch(a.tensors, b.tensors);
  bad_input("the traces are of different models: {} has {} where {} has {}", a.path,
            mine == a.tensors.end() ? "no more" : *mine, b.path,
            theirs == b.tensors.end() ? "no more" : *theirs);
}

void add_settings(const TraceReader& a, const TraceReader& b, TraceComparison& comparison) {
  std::set<std::string> keys;
  for (const TraceReader* trace : {&a, &b}) {
    for (const auto& member : trace->settings) keys.emplace(member.key());
  }
  json::object& differing = comparison.findings["settings"].emplace_object();
  for (const std::string& key : keys) {
    const auto value_in = [&](const TraceReader& trace) {
      return trace.settings.contains(key) ? plain_text(trace.settings.at(key)) : "unset";
    };
    if (value_in(a) == value_in(b)) continue;
    if (differing.empty()) comparison.text += "Settings that differ:\n";
    differing[key] = json::array{json::string(value_in(a)), json::string(value_in(b))};
    comparison.text +=
        printable(fmt::format("  {}: {} against {}", key, value_in(a), value_in(b))) + '\n';
  }
}

TraceComparison parting(const TraceReader& a, const TraceReader& b) {
  const auto tensor = std::ranges::mismatch(a.digests, b.digests).in1 - a.digests.begin();
  std::size_t differing = 0;
  for (std::size_t i = 0; i < a.digests.size(); ++i)
    differing += a.digests[i] != b.digests[i] ? 1 : 0;
  return {false,
          fmt::format("The runs part at step {}{}, in tensor {}, {}: {} against {}. {} of {} "
                      "tensors differ there.",
                      a.step, a.step == 0 ? " (the first weights)" : "", tensor, a.tensors[tensor],
                      a.digests[tensor], b.digests[tensor], differing, a.tensors.size()),
          {{"step", a.step}, {"tensor", tensor}, {"name", a.tensors[tensor]}}};
}

TraceComparison compare_steps(TraceReader& a, TraceReader& b) {
  while (a.step != b.step) {
    if (!(a.step < b.step ? a : b).advance())
      bad_input("{} and {} have no step in common", a.path, b.path);
  }
  for (const std::int64_t first = a.step; a.digests == b.digests;) {
    const std::string agreed =
        fmt::format("The runs agree in all {} tensors from step {} to step {}", a.tensors.size(),
                    first, a.step);
    const bool a_goes_on = a.advance();
    const bool b_goes_on = b.advance();
    if (!a_goes_on && !b_goes_on) return {true, agreed + '.', {}};
    if (a_goes_on != b_goes_on) {
      return {false,
              fmt::format("{}, but only {} goes on.", agreed, a_goes_on ? a.path : b.path),
              {{"step", std::max(a.step, b.step)}}};
    }
  }
  return parting(a, b);
}

}  // namespace

TraceWriter::TraceWriter(std::string path, const json::object& settings,
                         const std::vector<std::string>& tensors, std::int64_t first_step)
    : path_(std::move(path)) {
  if (const std::int64_t kept = bytes_before(path_, tensors, first_step); kept > 0) {
    std::filesystem::resize_file(path_, kept);
    file_.open(path_, std::ios::binary | std::ios::app);
    return;
  }
  file_.open(path_, std::ios::binary);
  write({{"schema", trace_schema},
         {"tensors", json::array(tensors.begin(), tensors.end())},
         {"settings", settings}});
}

void TraceWriter::add(std::int64_t step, const std::vector<std::string>& digests) {
  write({{"step", step}, {"digests", json::array(digests.begin(), digests.end())}});
}

void TraceWriter::write(const json::object& line) {
  std::string text = format_json(line);
  for (std::size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at))
    text.erase(at, text.find_first_not_of(' ', at + 1) - at);
  if (!(file_ << text << '\n' << std::flush))
    throw std::runtime_error(fmt::format("cannot write {}: {}", path_, std::strerror(errno)));
}

TraceComparison compare_traces(const std::string& first, const std::string& second) {
  TraceReader a(first);
  TraceReader b(second);
  require_same_tensors(a, b);
  TraceComparison comparison = compare_steps(a, b);
  comparison.text = printable(comparison.text) + '\n';
  comparison.findings["same"] = comparison.same;
  add_settings(a, b, comparison);
  return comparison;
}

}  // namespace fusedstep::results
