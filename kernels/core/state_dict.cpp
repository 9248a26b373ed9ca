#include <utility>

#include <fusedstep/kernels/core/state_dict.hpp>

namespace fusedstep {
namespace {

StateType state_type_of(DataType type) {
  constexpr StateType by_data_type[] = {StateType::f32, StateType::f64, StateType::bf16,
                                        StateType::f16, StateType::u8};
  return by_data_type[static_cast<int>(type)];
}

template <class Number>
StateEntry scalar_entry(std::string name, StateType type, Number& number) {
  return {.name = std::move(name),
          .type = type,
          .data = reinterpret_cast<std::byte*>(&number),
          .bytes = sizeof(number),
          .on_host = true,
          .is_scalar = true};
}

}  // namespace

StateEntry& StateDict::add(std::string name, std::size_t parameter, const Tensor& values) {
  return entries.emplace_back(StateEntry{.name = std::move(name),
                                         .parameter = parameter,
                                         .type = state_type_of(values.type()),
                                         .order = values.order(),
                                         .data = static_cast<std::byte*>(values.data()),
                                         .bytes = values.bytes()});
}

std::int64_t& StateDict::add_count(std::string name, std::int64_t value,
                                   std::vector<std::string_view> labels) {
  const auto copy = std::make_shared<std::int64_t>(value);
  copies_.push_back(copy);
  entries.push_back(scalar_entry(std::move(name), StateType::i64, *copy));
  entries.back().labels = std::move(labels);
  return *copy;
}

double& StateDict::add_real(std::string name, double value) {
  const auto copy = std::make_shared<double>(value);
  copies_.push_back(copy);
  entries.push_back(scalar_entry(std::move(name), StateType::f64, *copy));
  return *copy;
}

void StateDict::on_commit(std::function<void(const StateDict&)> restore) {
  restorers_.push_back(std::move(restore));
}

void StateDict::commit() const {
  for (const auto& restore : restorers_) restore(*this);
}

}  // namespace fusedstep
