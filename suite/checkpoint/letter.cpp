#include <utility>

#include <fusedstep/suite/checkpoint/letter.hpp>

namespace fusedstep::checkpoint {

void Letter::add_one(std::int64_t number) {
  bytes_.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void Letter::add_one(const std::string& text) {
  add_one(std::ssize(text));
  bytes_ += text;
}

void Letter::add_one(const Settings& texts) {
  add_one(std::ssize(texts));
  for (const auto& [name, text] : texts) add(name, text);
}

std::int64_t Letter::number() {
  std::int64_t number = 0;
  taken_ += bytes_.copy(reinterpret_cast<char*>(&number), sizeof(number), taken_);
  return number;
}

std::string Letter::text() {
  const std::int64_t length = number();
  return bytes_.substr(std::exchange(taken_, taken_ + length), length);
}

Settings Letter::texts() {
  Settings all;
  for (std::int64_t left = number(); left > 0; --left) {
    const std::string name = text();
    all[name] = text();
  }
  return all;
}

std::vector<Letter> Letter::gather(Transport& transport) const {
  std::vector<Letter> all;
  for (std::string& bytes : detail::gather_text(transport, bytes_))
    all.emplace_back(std::move(bytes));
  return all;
}

}  // namespace fusedstep::checkpoint
