#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>

#include <fmt/format.h>
#include <unistd.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/files.hpp>
#include <fusedstep/results/json_node.hpp>
#include <fusedstep/results/redact.hpp>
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
    const json::value header = parse_json(*line, path, Syntax::relaxed, lines_);
    const Node top(header, place());
    if (top.at("schema").text() != trace_schema)
      top.fail(fmt::format("this build reads {}, not {}", trace_schema, top.at("schema").text()));
    settings = top.at("settings").object();
    tensors = texts_in(top.at("tensors"));
    header_end = line_end_;
    if (!advance()) bad_input("{} has no steps", path);
  }

  /// Reads the next step. At the end of the file it returns false, and keeps the last step.
  bool advance() {
    const std::optional<std::string> line = next_line();
    // A training that was killed may have written a part of its last line.
    if (!line || (file_.eof() && line->find('}') == std::string::npos)) return false;
    const json::value object = parse_json(*line, path, Syntax::relaxed, lines_);
    const Node top(object, place());
    const std::int64_t next = top.at("step").count();
    if (step >= 0 && next - 1 != step) top.fail(fmt::format("step {} follows step {}", next, step));
    step = next;
    step_end = line_end_;
    digests = texts_in(top.at("digests"));
    if (digests.size() != tensors.size())
      top.fail(fmt::format("there are {} digests for {} tensors", digests.size(), tensors.size()));
    return true;
  }

  std::string path;
  json::object settings;
  std::vector<std::string> tensors, digests;
  std::int64_t step = -1;
  /// The offsets in the file of the newlines that end the header and the present step's line.
  std::int64_t header_end = 0, step_end = 0;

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
      line_end_ += 1 + std::ssize(line);
      if (line.find_first_not_of(" \t\r") != std::string::npos) return line;
    }
    return std::nullopt;
  }

  std::ifstream file_;
  std::int64_t lines_ = 0, line_end_ = -1;
};

void require_same_training(const TraceReader& trace, const json::object& settings,
                           const std::vector<std::string>& tensors, const TraceResumption& from) {
  if (trace.tensors != tensors)
    bad_input("{} is another training's trace: it has other tensors", trace.path);
  for (const std::string& key : from.fixed_settings) {
    if (!trace.settings.contains(key) || !settings.contains(key)) continue;
    const std::string theirs = plain_text(trace.settings.at(key));
    if (const std::string ours = plain_text(settings.at(key)); theirs != ours) {
      bad_input("{} is another training's trace: its {} is {}, and not {}", trace.path, key,
                printable(theirs), ours);
    }
  }
}

/// Returns how many bytes of its trace a resumed training keeps: the lines before the checkpoint's
/// step, without the last newline. It reads the later lines too, so that no damaged trace is cut.
std::int64_t bytes_to_keep(const std::string& path, const json::object& settings,
                           const std::vector<std::string>& tensors, const TraceResumption& from) {
  TraceReader trace(path);
  require_same_training(trace, settings, tensors, from);
  const std::int64_t first = trace.step;
  std::int64_t kept = trace.header_end;
  for (bool more = true; more; more = trace.advance()) {
    if (trace.step < from.step) kept = trace.step_end;
    if (trace.step == from.step && std::ranges::count(from.digests, trace.digests) == 0) {
      bad_input(
          "{} is another training's trace: its weights after step {} are not the checkpoint's",
          path, from.step);
    }
  }
  if (first > from.step || trace.step < from.step - 1) {
    bad_input("{} has the steps {} to {}, but the checkpoint is of step {}", path, first,
              trace.step, from.step);
  }
  return kept;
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

TraceComparison describe_difference(const TraceReader& a, const TraceReader& b) {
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
    const bool a_has_more = a.advance();
    const bool b_has_more = b.advance();
    if (!a_has_more && !b_has_more) return {true, agreed + '.', {}};
    if (a_has_more != b_has_more) {
      return {false,
              fmt::format("{}, but only {} goes on.", agreed, a_has_more ? a.path : b.path),
              {{"step", std::max(a.step, b.step)}}};
    }
  }
  return describe_difference(a, b);
}

}  // namespace

TraceWriter::TraceWriter(std::string path, const json::object& settings,
                         const std::vector<std::string>& tensors,
                         const std::optional<TraceResumption>& resumed)
    : path_(std::move(path)) {
  namespace fs = std::filesystem;
  const bool appends = resumed && !is_stream(path_) && fs::exists(path_) && !fs::is_empty(path_);
  if (appends) {
    try {
      fs::resize_file(path_, bytes_to_keep(path_, settings, tensors, *resumed));
    } catch (const std::invalid_argument& error) {
      bad_input("cannot go on with the trace, so give --trace another file. {}", error.what());
    }
  }
  file_.reset(std::fopen(path_.c_str(), appends ? "ae" : "we"));
  require(file_ != nullptr);
  if (appends) {
    require(std::fputc('\n', file_.get()) != EOF);
    return;
  }
  write({{"schema", trace_schema},
         {"tensors", json::array(tensors.begin(), tensors.end())},
         {"settings", redacted(settings)}});
}

void TraceWriter::add(std::int64_t step, const std::vector<std::string>& digests) {
  write({{"step", step}, {"digests", json::array(digests.begin(), digests.end())}});
}

void TraceWriter::write(const json::object& line) {
  std::string text = format_json(line);
  for (std::size_t at = text.find('\n'); at != std::string::npos; at = text.find('\n', at))
    text.erase(at, text.find_first_not_of(' ', at + 1) - at);
  text += '\n';
  require(std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size() &&
          std::fflush(file_.get()) == 0);
}

void TraceWriter::sync() {
  if (!is_stream(path_)) require(fsync(fileno(file_.get())) == 0 || errno == EINVAL);
}

void TraceWriter::require(bool written) const {
  if (!written)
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
