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

std::vector<Node> Node::items() const {
  if (!value_->is_array()) expected("a list");
  std::vector<Node> nodes;
  for (const json::value& item : value_->get_array()) {
    nodes.push_back(child(item, fmt::format("[{}]", nodes.size())));
  }
  return nodes;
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
  if (!value_->is_array()) expected("a list");
  std::vector<double> all;
  all.reserve(value_->get_array().size());
  for (const json::value& item : value_->get_array()) {
    if (!item.is_number() && !item.is_null()) items()[all.size()].expected("a number");
    all.push_back(item.is_null() ? std::nan("") : item.to_number<double>());
  }
  return all;
}

std::int64_t Node::count() const {
  boost::system::error_code error;
  const auto whole = value_->to_number<std::int64_t>(error);
  if (error || whole < 0) expected("a whole number from 0 to 2^63 - 1");
  return whole;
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
      fail(fmt::format("unknown key \"{}\"; choose from {}", key, fmt::join(keys, ", ")));
    }
  }
}

}  // namespace fusedstep::results
