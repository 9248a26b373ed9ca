#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/results/json_node.hpp>

namespace fusedstep::results {

std::string Node::place() const {
  return path_.empty() ? origin_ : origin_ + ": " + path_.substr(path_[0] == '.' ? 1 : 0);
}

void Node::fail(std::string_view fault) const { bad_input("{}: {}", place(), fault); }

void Node::expected(std::string_view kind) const {
  std::string found = value_->is_array() ? "a list" : "an object";
  if (value_->is_primitive()) {
    found = format_json(*value_);
    found.resize(std::min<std::size_t>(found.size() - 1, 60));
  }
  fail(fmt::format("expected {}, but found {}", kind, found));
}

Node Node::child(const json::value& value, const std::string& step) const {
  Node node(value, origin_);
  node.path_ = path_ + step;
  return node;
}

const json::object& Node::object() const {
  if (!value_->is_object()) expected("an object");
  return value_->get_object();
}

const json::array& Node::list() const {
  if (!value_->is_array()) expected("a list");
  return value_->get_array();
}

std::vector<Node> Node::items() const {
  const std::size_t count = list().size();
  if (count > max_items) fail(fmt::format("it has {} items; the limit is {}", count, max_items));
  std::vector<Node> nodes;
  nodes.reserve(count);
  for (std::size_t i = 0; i < count; ++i) nodes.push_back(item(i));
  return nodes;
}

Node Node::item(std::size_t index) const {
  return child(list().at(index), fmt::format("[{}]", index));
}

std::vector<std::pair<std::string, Node>> Node::members() const {
  std::vector<std::pair<std::string, Node>> nodes;
  for (const auto& member : object()) {
    const std::string key = member.key();
    nodes.emplace_back(key, child(member.value(), '.' + key));
  }
  return nodes;
}

std::string Node::text() const {
  if (!value_->is_string()) expected("text");
  return std::string(value_->get_string());
}

bool Node::flag() const {
  if (!value_->is_bool()) expected("true or false");
  return value_->get_bool();
}

double Node::number() const {
  if (!value_->is_number()) expected("a number");
  return value_->to_number<double>();
}

std::vector<double> Node::numbers() const {
  std::vector<double> all;
  all.reserve(list().size());
  for (const json::value& one : list()) {
    if (!one.is_number() && !one.is_null()) item(all.size()).expected("a number");
    all.push_back(one.is_null() ? std::nan("") : one.to_number<double>());
  }
  return all;
}

std::int64_t Node::count() const {
  boost::system::error_code error;
  const auto integer = value_->to_number<std::int64_t>(error);
  if (error || integer < 0) expected("a whole number from 0 to 2^63 - 1");
  return integer;
}

std::optional<Node> Node::find(std::string_view key) const {
  const json::value* found = object().if_contains(key);
  if (found == nullptr) return std::nullopt;
  return child(*found, '.' + std::string(key));
}

Node Node::at(std::string_view key) const {
  std::optional<Node> found = find(key);
  if (!found) fail(fmt::format("\"{}\" is missing", key));
  return std::move(*found);
}

void Node::allow_only(const std::vector<std::string_view>& keys) const {
  for (const auto& member : object()) {
    const std::string_view key = member.key();
    if (std::ranges::find(keys, key) == keys.end()) {
      fail(fmt::format("unknown key \"{:.200}\"; choose from {}", key, fmt::join(keys, ", ")));
    }
  }
}

json::value member_at(const json::object& object, std::string_view pointer) {
  const std::size_t slash = std::min(pointer.find('/'), pointer.size());
  const json::value* top = object.if_contains(pointer.substr(0, slash));
  boost::system::error_code absent;
  const json::value* found =
      top != nullptr ? top->find_pointer(pointer.substr(slash), absent) : nullptr;
  return found != nullptr ? *found : json::value();
}

}  // namespace fusedstep::results
