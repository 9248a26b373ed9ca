#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace fusedstep {

/// Describes one parameter of a model, or a slice of consecutive values of one. Optimizers, codecs
/// and checkpoints all take it, so a value gets the same random rounding wherever it is processed.
///
/// The slices of one parameter have the same `index`, `name` and `shape`. For example, the last two
/// rows of a matrix are `{.name = "fc1.weight", .shape = {4, 8}, .index = 3, .offset = 16}`.
struct ParameterInfo {
  /// Stands for an `index` or a `size` that takes its default.
  static constexpr std::int64_t automatic = -1;

  /// The name under which checkpoints store the parameter. The default is the index as text.
  std::string name = {};
  /// The shape of the whole tensor. The default is one dimension of `size` values, or a scalar.
  std::vector<std::int64_t> shape = {};
  /// The parameter's position in the whole model, counted from 0. The default is the descriptor's
  /// position in its list.
  std::int64_t index = automatic;
  /// The position of the slice's first value in the whole tensor, in the order of memory.
  std::int64_t offset = 0;
  /// The number of values in the slice. The default is all from `offset` to the tensor's end.
  std::int64_t size = automatic;

  /// @return The number of values in the whole tensor, which is the product of `shape`.
  std::int64_t whole_size() const;
  /// @return Whether the slice is the whole tensor.
  bool is_whole() const { return size == whole_size(); }

  /// @param other The descriptor to compare with.
  /// @return Whether all members are equal.
  bool operator==(const ParameterInfo& other) const = default;
};

/// The tensors that a codec or a collective works on, as descriptors with their defaults filled in.
/// A list converts implicitly from descriptors, or from plain sizes, which stand for whole flat
/// tensors that are numbered from 0.
class ParameterList {
 public:
  /// Makes an empty list.
  ParameterList() = default;
  /// Makes a list from descriptors.
  /// @param parameters A descriptor for each tensor or slice, such as `Optimizer::parameters()`.
  ParameterList(std::vector<ParameterInfo> parameters);
  /// Makes a list from descriptors in braces.
  /// @param parameters A descriptor for each tensor or slice.
  ParameterList(std::initializer_list<ParameterInfo> parameters)
      : ParameterList(std::vector(parameters)) {}
  /// Makes a list of whole flat tensors.
  /// @param sizes The number of values in each tensor.
  ParameterList(const std::vector<std::int64_t>& sizes);
  /// Makes a list of whole flat tensors from sizes in braces.
  /// @param sizes The number of values in each tensor.
  ParameterList(std::initializer_list<std::int64_t> sizes) : ParameterList(std::vector(sizes)) {}
  /// Makes a list of whole flat tensors from a range.
  /// @param first,last The range of their sizes.
  template <std::input_iterator Iterator>
  ParameterList(Iterator first, Iterator last)
      : ParameterList(std::vector<std::int64_t>(first, last)) {}

  /// @return The descriptors, in the order in which they were given.
  const std::vector<ParameterInfo>& infos() const { return infos_; }
  /// @param position A number below `size()`.
  /// @return The descriptor at that position in the list.
  const ParameterInfo& operator[](std::size_t position) const { return infos_[position]; }
  /// @return The number of descriptors.
  std::size_t size() const { return infos_.size(); }
  /// @return The number of values in each slice.
  std::vector<std::int64_t> sizes() const;

  /// Checks the descriptors. Whatever is built from a list calls this.
  /// @throws std::invalid_argument if a slice does not fit its shape, if two slices of a parameter
  ///   overlap or differ in name or shape, or if two parameters have one name.
  void validate() const;

 private:
  std::vector<ParameterInfo> infos_;
};

namespace detail {

/// Names a slice for an error message, as in "the slice [16, 32) of parameter 'fc1.weight'".
std::string describe_slice(const ParameterInfo& slice);

/// Refuses a slice that cuts through one of its tensor's blocks of `block` values. The tensor's
/// last block may be short. `cause` says what the blocks are, as in "a block of 8-bit state".
void require_whole_blocks(const ParameterInfo& slice, std::int64_t block, std::string_view cause);

}  // namespace detail
}  // namespace fusedstep
