#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include <fusedstep/kernels/core/data_type.hpp>

namespace fusedstep {

class Executor;

/// The memory layout of a tensor with several dimensions. Tensors that are used together, such as a
/// weight and its gradient, must have the same layout.
enum class Order : std::uint8_t {
  row_major,     ///< Contiguous, and the last index varies fastest. A flat array has this layout.
  column_major,  ///< Contiguous, and the first index varies fastest.
  strided        ///< Not contiguous. No kernel accepts such a tensor.
};

namespace detail {

template <class Value>
concept FloatingValue = std::same_as<std::remove_const_t<Value>, float> ||
                        std::same_as<std::remove_const_t<Value>, double>;

template <class View>
concept KokkosView = requires(const View& view) {
  typename View::memory_space;
  view.stride(0);
};

/// Throws `std::invalid_argument` unless one value of `type` occupies `bytes`.
void require_value_size(DataType type, std::size_t bytes);

template <KokkosView View>
Order order_of(const View& view) {
  const int rank = static_cast<int>(View::rank);
  const auto is_dense = [&](bool last_is_fastest) {
    std::size_t stride = 1;
    for (int i = 0; i < rank; ++i) {
      const int axis = last_is_fastest ? rank - 1 - i : i;
      if (view.extent(axis) > 1 && view.stride(axis) != stride) return false;
      stride *= view.extent(axis);
    }
    return true;
  };
  if (view.size() == 0 || is_dense(true)) return Order::row_major;
  return is_dense(false) ? Order::column_major : Order::strided;
}

}  // namespace detail

/// A view of values that the caller owns, and must keep alive while the view is in use. It holds an
/// address, a type and a number of values. The address needs only the alignment of one value.
class Tensor {
 public:
  /// Makes an absent tensor, such as the gradient of a weight that has none in this step.
  Tensor() = default;

  /// Views untyped memory.
  /// @param data The address of the first value.
  /// @param type The type of the values.
  /// @param size The number of values, which occupy `byte_size(type, size)` bytes.
  Tensor(void* data, DataType type, std::int64_t size) : data_(data), size_(size), type_(type) {}

  /// Views an array as values of a given type, such as bf16 values in `std::uint16_t`.
  /// @param data The address of the first value. A pointer to const makes the tensor read-only.
  /// @param type The type of the values.
  /// @param size The number of values, which occupy `byte_size(type, size)` bytes.
  template <class Value, std::integral Size>
  Tensor(Value* data, DataType type, Size size)
      : data_(const_cast<std::remove_const_t<Value>*>(data)),
        size_(static_cast<std::int64_t>(size)),
        type_(type),
        writable_(!std::is_const_v<Value>) {}

  /// Views an array of `float` or `double`.
  /// @param data The address of the first value. A pointer to const makes the tensor read-only.
  /// @param size The number of values.
  template <detail::FloatingValue Value, std::integral Size>
  Tensor(Value* data, Size size)
      : data_(const_cast<std::remove_const_t<Value>*>(data)),
        size_(static_cast<std::int64_t>(size)),
        type_(sizeof(Value) == sizeof(float) ? DataType::f32 : DataType::f64),
        writable_(!std::is_const_v<Value>) {}

  /// Views the values of a Kokkos view, and records their layout.
  /// @param view A view of `float` or `double`, of any rank. The tensor does not keep it alive.
  template <detail::KokkosView View>
  Tensor(const View& view) : Tensor(view.data(), view.size()) {
    if constexpr (View::rank > 0) order_ = detail::order_of(view);
  }

  /// Views a Kokkos view as values of a given type, such as bf16 values in `std::uint16_t`.
  /// @param view A view of any rank. The tensor does not keep it alive.
  /// @param type The type of the values.
  /// @throws std::invalid_argument if `type` is `int8`, or differs in size from the view's values.
  template <detail::KokkosView View>
  Tensor(const View& view, DataType type)
      : Tensor(view.data(), type, static_cast<std::int64_t>(view.size())) {
    detail::require_value_size(type, sizeof(typename View::value_type));
    if constexpr (View::rank > 0) order_ = detail::order_of(view);
  }

  /// Returns the address of the first value.
  void* data() const { return data_; }
  /// Returns the number of values.
  std::int64_t size() const { return size_; }
  /// Returns the number of bytes that the values occupy.
  std::int64_t bytes() const { return byte_size(type_, size_); }
  /// Returns the type of the values.
  DataType type() const { return type_; }
  /// Returns the layout, which is `row_major` for a tensor that was made from a pointer.
  Order order() const { return order_; }
  /// Returns false if the tensor was made from const values.
  bool writable() const { return writable_; }
  /// Returns whether the tensor has neither an address nor values, like `Tensor()`.
  bool absent() const { return data_ == nullptr && size_ == 0; }

  /// Returns a view of the same memory that is marked with another layout. No value moves.
  /// @param order The layout that the values have.
  Tensor with_order(Order order) const {
    Tensor copy = *this;
    copy.order_ = order;
    return copy;
  }

  /// Returns whether two views have the same address, size, type, layout and writability.
  /// @param other The view to compare with. The values themselves are not compared.
  bool operator==(const Tensor& other) const = default;

  /// Returns the address of the first value as a `float*`. The type must be `f32`.
  float* floats() const { return static_cast<float*>(data_); }

 private:
  void* data_ = nullptr;
  std::int64_t size_ = 0;
  DataType type_ = DataType::f32;
  Order order_ = Order::row_major;
  bool writable_ = true;
};

/// A list of tensors, or of what converts to one, such as a `std::vector` of Kokkos views.
template <class List>
concept TensorRange = std::ranges::forward_range<const List> &&
                      std::convertible_to<std::ranges::range_reference_t<const List>, Tensor>;

/// Returns a `Tensor` for each element of a list.
/// @param list A range of tensors or Kokkos views.
template <TensorRange List>
std::vector<Tensor> tensors_of(const List& list) {
  return std::vector<Tensor>(std::ranges::begin(list), std::ranges::end(list));
}

namespace detail {

std::vector<std::int64_t> sizes_of(std::span<const Tensor> tensors);

/// What a function requires of a tensor that it is given.
struct TensorRequirements {
  const char* name;  ///< An error names the tensor by this and `index`, as in "gradient 3".
  std::size_t index;
  std::int64_t size;
  Order order;
  bool written;
  DataType type = DataType::f32;
};

/// Throws `std::invalid_argument` unless the tensor meets the requirements.
void require_fit(const Tensor& tensor, const TensorRequirements& required);

/// Throws `std::invalid_argument` unless the executor's kernels can use the tensor's memory. On a
/// GPU this asks the driver, which is slow.
void require_reach(const Executor& executor, const Tensor& tensor,
                   const TensorRequirements& required);

inline void require_usable(const Executor& executor, const Tensor& tensor,
                           const TensorRequirements& required) {
  require_fit(tensor, required);
  require_reach(executor, tensor, required);
}

}  // namespace detail
}  // namespace fusedstep
