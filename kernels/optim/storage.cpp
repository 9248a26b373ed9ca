#include <string>
#include <vector>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/storage.hpp>

namespace fusedstep::detail {
namespace {

const std::vector<Storage>& storage_table() {
  static const std::vector<Storage> table = [] {
    std::vector<Storage> rows;
    Storages::for_each([&]<class Row>() {
      rows.push_back({.weights = Row::weights,
                      .master = Row::master,
                      .state = Row::state,
                      .dithers = Row::dithers});
    });
    return rows;
  }();
  return table;
}

}  // namespace

int find_storage(DataType weights, std::optional<DataType> state) {
  const std::vector<Storage>& table = storage_table();
  for (int i = 0; i < std::ssize(table); ++i) {
    if (table[i].weights == weights && state.value_or(table[i].state) == table[i].state) return i;
  }
  std::string choices;
  for (const Storage& row : table) {
    if (row.weights == weights)
      choices.append(choices.empty() ? "" : ", ").append(to_string(row.state));
  }
  if (choices.empty()) {
    refuse("weights cannot be ", to_string(weights), "; choose from f32, f64, bf16, f16");
  }
  refuse(to_string(weights), " weights cannot have ", to_string(state.value()),
         " state; choose from ", choices);
}

const Storage& storage_at(int index) { return storage_table()[index]; }

void require_valid_copy(DataType weights, DataType copy) {
  if (weights == DataType::f32 && (copy == DataType::bf16 || copy == DataType::f16)) return;
  refuse(to_string(weights), " weights cannot have a copy in ", to_string(copy),
         "; only f32 weights have one, in bf16 or f16");
}

}  // namespace fusedstep::detail
