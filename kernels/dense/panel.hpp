#pragma once

#include <cstdint>

#include <fusedstep/kernels/dense/dense.hpp>
#include <fusedstep/kernels/dense/quad.hpp>

// How a thread block brings an operand of a GEMM into shared memory. Both operands are treated as
// matrices of `side` x depth, so the right one is seen transposed.
namespace fusedstep::detail {

/// The part of an operand that a tile needs for `Depth` steps along the depth, in shared memory.
/// The values of one step are contiguous, whatever the operand's layout is.
template <int Side, int Depth>
struct Panel {
  /// The extra quad shifts each step by 4 of the 32 banks. A warp that stores 8 steps of 4 rows
  /// thus uses each bank once, as does one that stores 32 rows of one step.
  static constexpr int stride = Side + Quad::length;

  alignas(Quad) float values[Depth * stride];

  /// Returns a step's values for four rows, from `row` on, which is a multiple of 4.
  FUSEDSTEP_INLINE Quad quad(int row, int step) const {
    return *reinterpret_cast<const Quad*>(values + step * stride + row);
  }
};

/// One thread's part in copying an operand's panels, one after another. `fetch` reads into
/// registers and `store` writes those, so the block can multiply while the reads are in flight.
///
/// A panel is copied in slabs of 8 steps. Neighbouring threads read neighbouring addresses: a warp
/// reads 8 steps of 4 rows if the operand's rows are contiguous, and otherwise one step of 32 rows.
template <int Side, int Depth, int Threads>
class PanelCopier {
 public:
  /// @param operand Has a row for each of the tile's, and a column for each step.
  /// @param rows The number of the tile's rows that exist. Zeros are stored for the others.
  /// @param thread The calling thread's number in its block.
  FUSEDSTEP_INLINE PanelCopier(const MatrixView& operand, int rows, int thread)
      : by_rows_(operand.column_stride == 1 && operand.row_stride != 1),
        row_(by_rows_ ? thread / slab_depth : thread % Side),
        step_(by_rows_ ? thread % slab_depth : thread / Side),
        rows_(rows),
        next_(operand.at(row_, step_)),
        value_stride_(row_gap() * operand.row_stride + step_gap() * operand.column_stride),
        slab_stride_(slab_depth * operand.column_stride) {}

  /// Reads the next panel, of which only the first `steps` exist.
  FUSEDSTEP_INLINE void fetch(int steps) {
    if (steps == Depth && rows_ == Side) {
      fetch_where(Depth, [](int /*row*/, int /*step*/) FUSEDSTEP_INLINE_LAMBDA { return true; });
    } else {
      fetch_where(steps, [&](int row, int step)
                             FUSEDSTEP_INLINE_LAMBDA { return row < rows_ && step < steps; });
    }
  }

  /// Stores what the last `fetch` has read.
  FUSEDSTEP_INLINE void store(Panel<Side, Depth>& panel, int steps) const {
    constexpr int stride = Panel<Side, Depth>::stride;
    float* const first = panel.values + (step_ * stride + row_);
    const int gap = step_gap() * stride + row_gap();
    FUSEDSTEP_UNROLL
    for (int slab = 0; slab < slabs; ++slab) {
      if (slab * slab_depth >= steps) break;
      FUSEDSTEP_UNROLL_HOT_LOOP
      for (int i = 0; i < values_in_slab; ++i)
        first[slab * slab_depth * stride + i * gap] = held_[slab][i];
    }
  }

 private:
  static constexpr int slab_depth = 8, slabs = Depth / slab_depth;
  static constexpr int values_in_slab = Side * slab_depth / Threads;
  static_assert(Depth % slab_depth == 0 && Side % 32 == 0);
  static_assert(Threads % Side == 0 && slab_depth % (Threads / Side) == 0);

  // A thread's values in a slab are this many rows and steps apart.
  FUSEDSTEP_INLINE int row_gap() const { return by_rows_ ? Threads / slab_depth : 0; }
  FUSEDSTEP_INLINE int step_gap() const { return by_rows_ ? 0 : Threads / Side; }

  FUSEDSTEP_INLINE int row_of(int i) const { return row_ + i * row_gap(); }
  FUSEDSTEP_INLINE int step_of(int slab, int i) const {
    return slab * slab_depth + step_ + i * step_gap();
  }

  template <class Exists>
  FUSEDSTEP_INLINE void fetch_where(int steps, const Exists& exists) {
    FUSEDSTEP_UNROLL
    for (int slab = 0; slab < slabs; ++slab) {
      if (slab * slab_depth >= steps) break;
      FUSEDSTEP_UNROLL_HOT_LOOP
      for (int i = 0; i < values_in_slab; ++i)
        held_[slab][i] = exists(row_of(i), step_of(slab, i)) ? next_[i * value_stride_] : 0;
      next_ += slab_stride_;
    }
  }

  bool by_rows_;
  int row_, step_;  ///< The position of the thread's first value in a slab.
  int rows_;
  const float* next_;  ///< The address of that value in the next slab.
  std::int64_t value_stride_, slab_stride_;
  float held_[slabs][values_in_slab] = {};
};

}  // namespace fusedstep::detail
