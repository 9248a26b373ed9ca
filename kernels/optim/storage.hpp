#pragma once

#include <optional>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/type_list.hpp>

namespace fusedstep::detail {

/// How one tensor is kept: the type of the caller's weights and gradients, of the weights that are
/// updated, and of the state. Where the first two differ, the updated ones are a master, and the
/// caller's a copy of it.
struct Storage {
  DataType weights, master, state;
  bool dithers;  ///< Whether anything is rounded stochastically.

  bool has_master() const { return master != weights; }
};

template <DataType Weights, DataType Master, DataType State>
struct StorageOf {
  static constexpr DataType weights = Weights, master = Master, state = State;
  static constexpr bool dithers = State == DataType::bf16 || State == DataType::int8;
};

/// Every storage. For each type of weights, the first is the default.
using Storages = TypeList<StorageOf<DataType::f32, DataType::f32, DataType::f32>,
                          StorageOf<DataType::f32, DataType::f32, DataType::int8>,
                          StorageOf<DataType::f64, DataType::f64, DataType::f64>,
                          StorageOf<DataType::bf16, DataType::f32, DataType::f32>,
                          StorageOf<DataType::bf16, DataType::bf16, DataType::bf16>,
                          StorageOf<DataType::bf16, DataType::bf16, DataType::int8>,
                          StorageOf<DataType::f16, DataType::f32, DataType::f32>>;

/// The row of `Storages` for these types, or a refusal that says which there are.
int find_storage(DataType weights, std::optional<DataType> state);
const Storage& storage_at(int index);

/// Refuses a copy that such weights cannot have.
void require_valid_copy(DataType weights, DataType copy);

}  // namespace fusedstep::detail
