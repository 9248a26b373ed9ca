#include <algorithm>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep {
namespace {

// The types that the two enumerations have in common have the same numbers.
static_assert(static_cast<int>(StateType::u8) == static_cast<int>(DataType::int8));

template <class Number>
StateEntry host_entry(std::string&& name, StateType type, std::span<Number> numbers) {
  return {.name = std::move(name),
          .type = type,
          .data = std::as_writable_bytes(numbers).data(),
          .bytes = static_cast<std::int64_t>(numbers.size_bytes()),
          .on_host = true};
}

void require_entry_size(const StateEntry& entry, std::int64_t bytes) {
  if (bytes != entry.bytes)
    detail::refuse("the state's ", entry.name, " has ", entry.bytes, " bytes, not ", bytes);
}

}  // namespace

StateDict::StateDict(Executor where) : executor(std::move(where)) {}

StateEntry& StateDict::add(std::string name, std::optional<std::size_t> parameter,
                           const Tensor& values) {
  return entries.emplace_back(StateEntry{.name = std::move(name),
                                         .parameter = parameter,
                                         .type = static_cast<StateType>(values.type()),
                                         .order = values.order(),
                                         .data = static_cast<std::byte*>(values.data()),
                                         .bytes = values.bytes()});
}

std::int64_t& StateDict::add_count(std::string name, std::int64_t value,
                                   std::vector<std::string_view> labels) {
  const auto copy = std::make_shared<std::int64_t>(value);
  copies_.push_back(copy);
  entries.push_back(host_entry(std::move(name), StateType::i64, std::span(copy.get(), 1)));
  entries.back().is_scalar = true;
  entries.back().labels = std::move(labels);
  return *copy;
}

double& StateDict::add_real(std::string name, double value, double minimum) {
  const auto copy = std::make_shared<double>(value);
  copies_.push_back(copy);
  entries.push_back(host_entry(std::move(name), StateType::f64, std::span(copy.get(), 1)));
  entries.back().is_scalar = true;
  entries.back().minimum = minimum;
  return *copy;
}

const std::vector<std::int64_t>& StateDict::add_counts(std::string name,
                                                       std::vector<std::int64_t> values) {
  const auto copy = std::make_shared<std::vector<std::int64_t>>(std::move(values));
  copies_.push_back(copy);
  entries.push_back(host_entry(std::move(name), StateType::i64, std::span(*copy)));
  return *copy;
}

void StateDict::on_commit(std::function<void(const StateDict&)> restore) {
  restorers_.push_back(std::move(restore));
}

void StateDict::read(const StateEntry& entry, std::span<std::byte> to) const {
  require_entry_size(entry, std::ssize(to));
  if (entry.on_host) {
    std::copy_n(entry.data, to.size(), to.data());
  } else {
    executor.download(to.data(), entry.data, to.size());
  }
}

void StateDict::write(const StateEntry& entry, std::span<const std::byte> from) const {
  require_entry_size(entry, std::ssize(from));
  if (entry.on_host) {
    std::ranges::copy(from, entry.data);
  } else {
    executor.upload(entry.data, from.data(), from.size());
  }
}

void StateDict::commit() const {
  for (const auto& restore : restorers_) restore(*this);
}

}  // namespace fusedstep
