#include <algorithm>
#include <cmath>
#include <iterator>

#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <utf8.h>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {
namespace {

/// Paths and environment variables can hold any bytes, but JSON must be UTF-8.
std::string quoted(json::string_view text) {
  return json::serialize(json::string_view(valid_utf8(text)));
}

void append(std::string& out, const json::value& value, const std::string& indent);

template <class Items, class AppendItem>
void append_items(std::string& out, const Items& items, bool one_line, std::string_view brackets,
                  const std::string& indent, const AppendItem& append_item) {
  const std::string inner = indent + "  ";
  out += brackets[0];
  for (const auto& item : items) {
    if (&item != &*items.begin()) out += one_line ? ", " : ",";
    if (!one_line) out += '\n' + inner;
    append_item(item, inner);
  }
  if (!one_line) out += '\n' + indent;
  out += brackets[1];
}

void append(std::string& out, const json::value& value, const std::string& indent) {
  if (const json::array* array = value.if_array()) {
    const bool one_line = std::ranges::all_of(*array, &json::value::is_primitive);
    append_items(
        out, *array, one_line, "[]", indent,
        [&](const json::value& item, const std::string& inner) { append(out, item, inner); });
  } else if (const json::object* object = value.if_object()) {
    const bool one_line = object->size() <= 3 && std::ranges::all_of(*object, [](const auto& item) {
                            return item.value().is_primitive();
                          });
    append_items(out, *object, one_line, "{}", indent,
                 [&](const auto& item, const std::string& inner) {
                   out += quoted(item.key()) + ": ";
                   append(out, item.value(), inner);
                 });
  } else if (const double* number = value.if_double()) {
    out += std::isfinite(*number) ? fmt::format("{}", *number) : "null";
  } else {
    out += value.is_string() ? quoted(value.get_string()) : json::serialize(value);
  }
}

}  // namespace

std::string valid_utf8(std::string_view text) {
  std::string valid;
  utf8::replace_invalid(text.begin(), text.end(), std::back_inserter(valid));
  return valid;
}

std::string format_json(const json::value& value) {
  std::string out;
  append(out, value, "");
  return out + '\n';
}

std::string plain_text(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string());
  std::string out;
  append(out, value, "");
  return out;
}

}  // namespace fusedstep::results
