#include <charconv>
#include <set>
#include <tuple>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>
#include <fusedstep/suite/checkpoint/state.hpp>

namespace fusedstep::checkpoint {
namespace {

using detail::concat;
using detail::refuse;

constexpr std::string_view dues[] = {"nothing", "mean", "overflow"};
const std::string in_flight = "in_flight/";

/// A name as one step of a path.
std::string escaped(const std::string& name) {
  if (name == ".") return "%2E";
  std::string safe;
  for (const char c : name) {
    const bool is_special = c == '%' || c == '/' || c == '\0';
    safe += is_special ? concat('%', std::hex, std::uppercase, c / 16, c % 16) : std::string(1, c);
  }
  return safe.empty() ? "%" : safe;
}

std::vector<TensorInfo> described(const Run& run, const std::vector<Tensor>& weights) {
  constexpr std::size_t most_axes = 32;  // In HDF5.
  if (!run.tensors.empty() && run.tensors.size() != weights.size())
    refuse("there are ", run.tensors.size(), " names for ", weights.size(), " tensors");
  std::vector<TensorInfo> all;
  std::set<std::string> names;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    TensorInfo& info =
        all.emplace_back(run.tensors.empty() ? TensorInfo{concat(i)} : run.tensors[i]);
    double size = 1;
    for (const std::int64_t length : info.shape)
      size *= length < 0 ? -1e300 : static_cast<double>(length);
    if (!info.shape.empty() && size != static_cast<double>(weights[i].size()))
      refuse("the shape of ", info.name, " does not hold its ", weights[i].size(), " values");
    if (info.shape.empty() || info.shape.size() > most_axes) info.shape = {weights[i].size()};
    if (weights[i].order() == Order::column_major) std::ranges::reverse(info.shape);
    if (!names.insert(info.name).second) refuse("two tensors are called '", info.name, '\'');
    info.name = escaped(info.name);
  }
  return all;
}

Element element_of(DataType type) {
  constexpr Element elements[] = {Element::f32, Element::f64, Element::bf16, Element::f16,
                                  Element::u8};
  return elements[static_cast<int>(type)];
}

std::string describe(const Form& form) {
  std::string shape;
  for (const std::int64_t length : form.shape) shape += concat(shape.empty() ? "" : "x", length);
  return concat(shape, " of ", name_of(form.element), form.column_major ? ", column-major" : "");
}

template <class Number>
Number number_in(const Settings& texts, const std::string& name) {
  const std::string text = texts.contains(name) ? texts.at(name) : "";
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || text.starts_with('-'))
    throw Damaged(concat("its ", name, " is '", text, '\''));
  return number;
}

Position position_in(const Settings& progress) {
  const auto* const due =
      std::ranges::find(dues, progress.contains("due") ? progress.at("due") : "");
  if (due == std::end(dues)) throw Damaged("it does not say what is due");
  return {number_in<std::int64_t>(progress, "steps"), number_in<std::int64_t>(progress, "samples"),
          number_in<std::int64_t>(progress, "exchanges"),
          number_in<double>(progress, "residual_scale"), static_cast<Position::Due>(due - dues)};
}

}  // namespace

void require_valid_progress(const Header& header) {
  const auto async = header.settings.find("async");
  const bool is_asynchronous = async != header.settings.end() && async->second == "true";
  if (position_in(header.progress).due != Position::Due::nothing && !is_asynchronous)
    throw Damaged("it has gradients in flight, but is not asynchronous");
  number_in<double>(header.progress, "grad_scale");
  number_in<std::int64_t>(header.progress, "good_steps");
  number_in<std::uint64_t>(header.progress, "codec_calls");
}

State::State(DistributedOptimizer& optimizer, const Run& run)
    : settings(settings_of(optimizer, run)),
      optimizer_(optimizer),
      executor_(optimizer.inner().executor()),
      tensors_(described(run, optimizer.inner().params())),
      position_(optimizer.position()),
      step_counts_(optimizer.inner().step_counts()) {
  executor_.fence();
  progress = {{"steps", concat(position_.steps)},
              {"samples", concat(position_.samples)},
              {"exchanges", concat(position_.exchanges)},
              {"residual_scale", exact_text(position_.grad_scale)},
              {"due", std::string(dues[static_cast<int>(position_.due)])},
              {"grad_scale", exact_text(optimizer.inner().grad_scale())},
              {"good_steps", concat(optimizer.inner().good_steps())},
              {"codec_calls", concat(optimizer.exchange().completed_calls())}};
  list_arrays();
}

void State::add(const std::string& group, std::size_t tensor, const Tensor& values) {
  const std::string path = group + tensors_[tensor].name;
  const bool is_coded = values.type() == DataType::int8;
  forms[path] = {element_of(values.type()),
                 is_coded ? std::vector{values.bytes()} : tensors_[tensor].shape,
                 values.order() == Order::column_major};
  common.push_back(
      {path, 0, values.bytes(), static_cast<std::byte*>(values.data()), executor_.on_host()});
}

void State::list_arrays() {
  forms.clear();
  common.clear();
  own.clear();
  const Optimizer& inner = optimizer_.inner();
  std::vector<bool> is_due(tensors_.size(), position_.due == Position::Due::mean);
  for (const std::size_t tensor : position_.left_out) is_due[tensor] = false;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    if (inner.params()[i].writable()) add("weights/", i, inner.params()[i]);
    if (!inner.copies()[i].absent()) add("copies/", i, inner.copies()[i]);
    if (is_due[i]) add(in_flight, i, optimizer_.due_mean()[i]);
  }
  for (const StateArray& array : inner.list_state())
    add(concat("optimizer/", array.name, '/'), array.tensor, array.values);
  const Form& counts = forms["optimizer/step_counts"] = {Element::i64, {std::ssize(step_counts_)}};
  common.push_back({"optimizer/step_counts", 0, counts.bytes(),
                    reinterpret_cast<std::byte*>(step_counts_.data()), true});

  for (const auto& [sender, tensor, offset, values] : optimizer_.exchange().list_residuals()) {
    const std::string path =
        (sender == ResidualPart::owner ? "residuals/second/"
                                       : concat("residuals/first/", sender, '/')) +
        tensors_[tensor].name;
    forms[path] = {element_of(values.type()), {inner.params()[tensor].size()}};
    own.push_back({path, byte_size(values.type(), offset), values.bytes(),
                   static_cast<std::byte*>(values.data()), executor_.on_host()});
  }
  const auto place = [](const Piece& piece) { return std::tie(piece.path, piece.offset); };
  std::ranges::sort(common, {}, place);
  std::ranges::sort(own, {}, place);
}

Settings State::admit(const Header& header) const {
  require_same_settings(header.settings, settings);
  for (const auto& [path, form] : forms) {
    if (is_residual(path) || path.starts_with(in_flight)) continue;
    const auto saved = header.entries.find(path);
    if (saved == header.entries.end()) refuse("it has no ", path);
    if (saved->second.form != form)
      refuse("its ", path, " is ", describe(saved->second.form), ", but this run's is ",
             describe(form));
  }
  for (const auto& [path, entry] : header.entries) {
    if (path.starts_with("weights/") && !forms.contains(path))
      refuse("it has ", path, ", which this run lacks");
  }
  require_valid_progress(header);
  Settings admitted = header.progress;
  std::string& due = admitted["tensors_due"];
  for (const TensorInfo& tensor : tensors_)
    due += header.entries.contains(in_flight + tensor.name) ? '1' : '0';
  return admitted;
}

void State::expect(const Settings& admitted) {
  progress = admitted;
  position_ = position_in(progress);
  for (std::size_t i = 0; position_.due == Position::Due::mean && i < tensors_.size(); ++i) {
    if (progress.at("tensors_due")[i] == '0') position_.left_out.push_back(i);
  }
  list_arrays();
}

void State::restore() {
  Optimizer& inner = optimizer_.inner();
  inner.set_step_counts(step_counts_);
  inner.set_grad_scale(number_in<double>(progress, "grad_scale"));
  inner.set_good_steps(number_in<std::int64_t>(progress, "good_steps"));
  optimizer_.exchange().set_completed_calls(number_in<std::uint64_t>(progress, "codec_calls"));
  optimizer_.resume(position_);
}

}  // namespace fusedstep::checkpoint
