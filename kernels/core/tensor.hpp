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

/// How a tensor of several dimensions lies in memory. Tensors used together must agree.
enum class Order : std::uint8_t { row_major, column_major, strided };

namespace detail {

template <class Value>
concept FloatingValue = std::same_as<std::remove_const_t<Value>, float> ||
                        std::same_as<std::remove_const_t<Value>, double>;

template <class View>
concept KokkosView = requires(const View& view) {
  typename View::memory_space;
  view.stride(0);
};

/// Refuses a type whose values are not of that size.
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

/// Refers to values that the caller owns. It needs no alignment beyond that of one value.
class Tensor {
 public:
  /// No tensor, such as the gradient of a weight that has none in this step.
  Tensor() = default;

  Tensor(void* data, DataType type, std::int64_t size) : data_(data), size_(size), type_(type) {}

  /// `size` counts values, which take `byte_size(type, size)` bytes. A pointer to const gives a
  /// tensor that can only be read.
  template <class Value, std::integral Size>
  Tensor(Value* data, DataType type, Size size)
      : data_(const_cast<std::remove_const_t<Value>*>(data)),
        size_(static_cast<std::int64_t>(size)),
        type_(type),
        writable_(!std::is_const_v<Value>) {}

  template <detail::FloatingValue Value, std::integral Size>
  Tensor(Value* data, Size size)
      : data_(const_cast<std::remove_const_t<Value>*>(data)),
        size_(static_cast<std::int64_t>(size)),
        type_(sizeof(Value) == sizeof(float) ? DataType::f32 : DataType::f64),
        writable_(!std::is_const_v<Value>) {}

  template <detail::KokkosView View>
  Tensor(const View& view) : Tensor(view.data(), view.size()) {
    if constexpr (View::rank > 0) order_ = detail::order_of(view);
  }

  /// A view whose values are of another type than C++ knows, such as bf16 in `std::uint16_t`.
  template <detail::KokkosView View>
  Tensor(const View& view, DataType type)
      : Tensor(view.data(), type, static_cast<std::int64_t>(view.size())) {
    detail::require_value_size(type, sizeof(typename View::value_type));
    if constexpr (View::rank > 0) order_ = detail::order_of(view);
  }

  void* data() const { return data_; }
  std::int64_t size() const { return size_; }
  std::int64_t bytes() const { return byte_size(type_, size_); }
  DataType type() const { return type_; }
  Order order() const { return order_; }
  bool writable() const { return writable_; }
  bool absent() const { return data_ == nullptr && size_ == 0; }

  /// The same values, taken to lie in that order.
  Tensor with_order(Order order) const {
    Tensor copy = *this;
    copy.order_ = order;
    return copy;
  }

  /// Whether both refer to the same values in the same way.
  bool operator==(const Tensor& other) const = default;

  /// The values of an `f32` tensor.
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

template <TensorRange List>
std::vector<Tensor> tensors_of(const List& list) {
  return std::vector<Tensor>(std::ranges::begin(list), std::ranges::end(list));
}

namespace detail {

std::vector<std::int64_t> sizes_of(std::span<const Tensor> tensors);

/// What a tensor is for, and what that requires of it.
struct Role {
  const char* name;  ///< With `index`, names the tensor in an error: "gradient 3".
  std::size_t index;
  std::int64_t size;
  Order order;
  bool written;
  DataType type = DataType::f32;
};

/// Refuses a tensor that does not fit its role.
void require_fit(const Tensor& tensor, const Role& role);

/// Refuses memory that the executor's kernels cannot use. On a GPU this asks the driver.
void require_reach(const Executor& executor, const Tensor& tensor, const Role& role);

inline void require_usable(const Executor& executor, const Tensor& tensor, const Role& role) {
  require_fit(tensor, role);
  require_reach(executor, tensor, role);
}

}  // namespace detail
}  // namespace fusedstep
