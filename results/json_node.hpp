#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// A JSON value and its place, such as "plan.json: cases[2].model". Reading it as a type that it
/// does not have throws `std::invalid_argument` with that place.
class Node {
 public:
  static constexpr std::size_t most_items = 4'000'000;

  /// The top of a document, which must outlive all nodes.
  Node(const json::value& value, std::string origin) : value_(&value), origin_(std::move(origin)) {}

  const json::value& value() const { return *value_; }
  std::string place() const;
  [[noreturn]] void fail(std::string_view fault) const;

  const json::object& object() const;
  const json::array& list() const;
  /// Refuses more than `most_items`. Longer lists of values are read from `list`.
  std::vector<Node> items() const;
  Node item(std::size_t index) const;
  std::vector<std::pair<std::string, Node>> members() const;
  std::string text() const;
  bool flag() const;
  double number() const;
  /// A list of numbers, with NaN for null.
  std::vector<double> numbers() const;
  /// A whole number that is not negative.
  std::int64_t count() const;

  Node at(std::string_view key) const;
  std::optional<Node> find(std::string_view key) const;
  /// Refuses any other key.
  void allow_only(const std::vector<std::string_view>& keys) const;

 private:
  Node child(const json::value& value, const std::string& step) const;
  [[noreturn]] void expected(std::string_view kind) const;

  const json::value* value_;
  std::string origin_;
  std::string path_;
};

/// What is at such as "sweep/launches", or null.
json::value member_at(const json::object& object, std::string_view pointer);

}  // namespace fusedstep::results
