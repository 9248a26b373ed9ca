#pragma once

#include <string>
#include <utility>
#include <vector>

#include <fusedstep/suite/checkpoint/header.hpp>

namespace fusedstep::checkpoint {

/// Numbers and texts in a row, as a message.
class Letter {
 public:
  Letter() = default;
  explicit Letter(std::string bytes) : bytes_(std::move(bytes)) {}

  template <class... Values>
  void add(const Values&... values) {
    (add_one(values), ...);
  }

  bool empty() const { return taken_ == bytes_.size(); }
  std::int64_t number();
  std::string text();
  Settings texts();

  /// Collective. Those of all ranks, in order.
  std::vector<Letter> gather(Transport& transport) const;

 private:
  void add_one(std::int64_t number);
  void add_one(const std::string& text);
  void add_one(const Settings& texts);

  std::string bytes_;
  std::size_t taken_ = 0;
};

}  // namespace fusedstep::checkpoint
