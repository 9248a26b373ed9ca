#pragma once

#include <fusedstep/kernels/core/scalar.hpp>

namespace fusedstep::detail {

inline constexpr int max_tree_depth = 16;
inline constexpr int max_tree_leaves = 1 << max_tree_depth;

/// Adds `leaf(0)` to `leaf(count - 1)` by pairwise summation. Five leaves are added as ((0 + 1) +
/// (2 + 3)) + 4. Every aligned run of 2^k leaves is a subtree, so it could be added elsewhere
/// beforehand without changing a bit.
template <class Leaf>
FUSEDSTEP_INLINE auto tree_sum(int count, const Leaf& leaf) {
  decltype(leaf(0)) waiting[max_tree_depth];  // Finished subtrees, the largest first.
  int depth = 0;
  for (int first = 0;; first += 2) {
    auto sum = leaf(first);
    if (first + 1 < count) sum = sum + leaf(first + 1);
    if (first + 2 >= count) {
      while (depth > 0) sum = waiting[--depth] + sum;
      return sum;
    }

    // Each trailing one in the pair's number is a finished subtree of the same size, as in the
    // carries of a binary counter.
    for (int pair = first / 2; (pair & 1) != 0; pair /= 2) sum = waiting[--depth] + sum;
    waiting[depth++] = sum;
  }
}

}  // namespace fusedstep::detail
