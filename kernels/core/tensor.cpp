#include <algorithm>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/executor.hpp>
#include <fusedstep/kernels/core/tensor.hpp>

namespace fusedstep {

void detail::require_value_size(DataType type, std::size_t bytes) {
  if (type == DataType::int8) {
    refuse("int8 state has more bytes than values; give it as a pointer and a number of values");
  }
  if (byte_size(type, 1) != static_cast<std::int64_t>(bytes)) {
    refuse("a view of ", bytes, "-byte values cannot hold ", to_string(type));
  }
}

std::vector<std::int64_t> detail::sizes_of(std::span<const Tensor> tensors) {
  std::vector<std::int64_t> sizes(tensors.size());
  std::ranges::transform(tensors, sizes.begin(), &Tensor::size);
  return sizes;
}

void detail::require_fit(const Tensor& tensor, const TensorRequirements& required) {
  const auto fail = [&](const auto&... fault) {
    refuse(required.name, ' ', required.index, fault...);
  };
  if (tensor.type() != required.type) {
    fail(" is ", to_string(tensor.type()), "; expected ", to_string(required.type));
  }
  if (tensor.size() < 0) fail(" has the negative size ", tensor.size());
  if (tensor.size() != required.size)
    fail(" has ", tensor.size(), " values; expected ", required.size);
  if (tensor.size() > 0 && tensor.data() == nullptr) fail(" is a null pointer");
  if (reinterpret_cast<std::uintptr_t>(tensor.data()) % alignment_of(required.type) != 0) {
    fail(" does not start at a multiple of ", alignment_of(required.type), " bytes");
  }
  if (tensor.order() == Order::strided) fail(" is a strided view; it must be contiguous");
  if (tensor.order() != required.order) fail(" is transposed against the tensor that it goes with");
  if (required.written && !tensor.writable()) fail(" is const, but would be written");
}

void detail::require_reach(const Executor& executor, const Tensor& tensor,
                           const TensorRequirements& required) {
  if (tensor.size() > 0 && !executor.can_reach(tensor.data())) {
    refuse(required.name, ' ', required.index, " is in memory that ", executor.name(),
           " cannot reach");
  }
}

}  // namespace fusedstep
