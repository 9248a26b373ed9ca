#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fusedstep/results/json_node.hpp>

namespace fusedstep::suite {

/// A JSON object from a hand-written file. Case, dashes and spaces in its keys do not matter, so
/// "Weight-Decay" is found as "weight_decay". All errors are `std::invalid_argument`.
class LenientObject {
 public:
  /// Refuses a key that is repeated in any spelling. `aliases` maps other names to keys.
  explicit LenientObject(results::Node node,
                         const std::map<std::string, std::string>& aliases = {});
  /// These also refuse any key that is not among `keys`.
  LenientObject(const results::Node& node, std::initializer_list<std::string_view> keys)
      : LenientObject(node, std::vector(keys)) {}
  LenientObject(const results::Node& node, const std::vector<std::string_view>& keys)
      : LenientObject(node) {
    allow_only(keys);
  }

  /// Refuses a document whose schema is not `wanted`. It may have none, unless one is `needed`.
  static void require_schema(const results::Node& top, std::string_view wanted, bool needed);

  std::optional<results::Node> find(const std::string& key) const;
  results::Node at(const std::string& key) const;
  /// Refuses any other key, and suggests the nearest of `keys`.
  void allow_only(const std::vector<std::string_view>& keys) const;
  /// Returns the object with its keys as the program spells them.
  boost::json::object plain() const;

 private:
  results::Node node_;
  std::map<std::string, results::Node> members_;
};

}  // namespace fusedstep::suite
