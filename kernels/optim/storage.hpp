#pragma once

#include <optional>

#include <fusedstep/kernels/core/data_type.hpp>
#include <fusedstep/kernels/core/type_list.hpp>

namespace fusedstep::detail {

/// Says in which types one tensor is kept. In mixed precision, `master` differs from `weights`: the
/// step updates an f32 master, and rounds it to the caller's weights.
struct Storage {
  /// These are the types of the caller's weights and gradients, of the weights that are updated,
  /// and of the state.
  DataType weights, master, state;
  bool dithers;  ///< Whether anything is rounded stochastically.

  bool has_master() const { return master != weights; }
};

/// A `Storage` as a type, for which the update kernel is compiled.
template <DataType Weights, DataType Master, DataType State>
struct StorageOf {
  static constexpr DataType weights = Weights, master = Master, state = State;
  static constexpr bool dithers = State == DataType::bf16 || State == DataType::int8;
};

/// The table of all storages. The first row for each type of weights is its default.
using Storages = TypeList<StorageOf<DataType::f32, DataType::f32, DataType::f32>,
                          StorageOf<DataType::f32, DataType::f32, DataType::int8>,
                          StorageOf<DataType::f64, DataType::f64, DataType::f64>,
                          StorageOf<DataType::bf16, DataType::f32, DataType::f32>,
                          StorageOf<DataType::bf16, DataType::bf16, DataType::bf16>,
                          StorageOf<DataType::bf16, DataType::bf16, DataType::int8>,
                          StorageOf<DataType::f16, DataType::f32, DataType::f32>>;

/// Returns the row of `Storages` for these types. If there is none, the error lists the choices.
int find_storage(DataType weights, std::optional<DataType> state);
const Storage& storage_at(int index);

/// Refuses a copy in the type `copy` if weights of the type `weights` cannot have one.
void require_valid_copy(DataType weights, DataType copy);

}  // namespace fusedstep::detail
