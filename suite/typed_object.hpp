#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json_node.hpp>

namespace fusedstep::suite {

/// A JSON object as people type it, whose keys are found by the program's own spelling.
class TypedObject {
 public:
  /// Refuses a key that is repeated in any spelling. `aliases` gives other names their key.
  explicit TypedObject(results::Node node, const std::map<std::string, std::string>& aliases = {});
  /// Also refuses any other than these `keys`.
  TypedObject(const results::Node& node, std::initializer_list<std::string_view> keys)
      : TypedObject(node, std::vector(keys)) {}
  TypedObject(const results::Node& node, const std::vector<std::string_view>& keys)
      : TypedObject(node) {
    allow_only(keys);
  }

  /// Refuses a document of another kind or version, and if it is `needed`, one that names none.
  static void require_schema(const results::Node& top, std::string_view wanted, bool needed);

  std::optional<results::Node> find(const std::string& key) const;
  results::Node at(const std::string& key) const;
  /// The error names the nearest of them.
  void allow_only(const std::vector<std::string_view>& keys) const;
  boost::json::object plain() const;

 private:
  results::Node node_;
  std::map<std::string, results::Node> members_;
};

}  // namespace fusedstep::suite
