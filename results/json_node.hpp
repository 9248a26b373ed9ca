#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fusedstep/results/json.hpp>

namespace fusedstep::results {

/// A JSON value together with its location, such as "plan.json: cases[2].model". Each accessor
/// checks the value's type, and throws `std::invalid_argument` with that location if it is another.
class Node {
 public:
  static constexpr std::size_t max_items = 4'000'000;

  /// Refers to the root of a document, which must outlive all of its nodes. `origin` names the
  /// document in errors.
  Node(const json::value& value, std::string origin) : value_(&value), origin_(std::move(origin)) {}

  const json::value& value() const { return *value_; }
  /// Returns the location.
  std::string place() const;
  /// Throws `std::invalid_argument` with the location and this message.
  [[noreturn]] void fail(std::string_view fault) const;

  const json::object& object() const;
  const json::array& list() const;
  /// Returns a node for each item of a list of up to `max_items`. Use `list` for longer ones.
  std::vector<Node> items() const;
  Node item(std::size_t index) const;
  std::vector<std::pair<std::string, Node>> members() const;
  std::string text() const;
  bool flag() const;
  double number() const;
  /// Returns a list of numbers, with NaN for null.
  std::vector<double> numbers() const;
  /// Returns an integer that is not negative.
  std::int64_t count() const;

  /// Returns an object's member. If it is missing, `at` throws and `find` returns nothing.
  Node at(std::string_view key) const;
  std::optional<Node> find(std::string_view key) const;
  /// Throws if the object has a key that is not among `keys`.
  void allow_only(const std::vector<std::string_view>& keys) const;

 private:
  Node child(const json::value& value, const std::string& step) const;
  [[noreturn]] void expected(std::string_view kind) const;

  const json::value* value_;
  std::string origin_;
  std::string path_;
};

/// Returns the value at a path of keys and indices, such as "ranks/0/threads", or null if there is
/// none.
json::value member_at(const json::object& object, std::string_view pointer);

}  // namespace fusedstep::results
