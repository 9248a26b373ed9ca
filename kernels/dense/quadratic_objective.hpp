#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/kernels/core/table.hpp>
#include <fusedstep/kernels/dense/backward.hpp>

namespace fusedstep::detail {

/// Sums over weights, from which the objective's loss and accuracy follow.
struct QuadraticScore {
  double squared_distance = 0;  ///< The sum of (weight - target)^2.
  double matching_signs = 0;    ///< The number of weights that have their target's sign.
};

/// The values of one tensor of weights.
struct QuadraticWeights {
  const void* data;
  DataType type;
};

/// The arguments of the kernel that scores weights and writes one worker's gradients. An item is a
/// chunk.
struct QuadraticArgs {
  const Chunk* chunks;
  const QuadraticWeights* weights;  ///< One for each tensor.
  QuadraticScore* scores;           ///< One for each chunk.
  std::uint64_t seed;
  void* const* gradients = nullptr;  ///< One address for each tensor, or null to only score.
  std::int64_t step = 0;
  int worker = 0;
  float samples = 0;
  float loss_scale = 1;
};

/// A synthetic objective for weights of any shapes: half their squared distance to seeded targets.
/// Each sample sees the targets through noise, so a worker with n samples has the gradient
///
///     ((weight - target) * n + noise * sqrt(n)) * loss_scale
class QuadraticObjective {
 public:
  /// @param executor Runs the kernels.
  /// @param weights The parameters, each f32, bf16 or f16. Their memory must outlive the objective.
  /// @param seed Determines the targets and the noise.
  /// @param max_workers The most workers that one call of `backward` takes.
  QuadraticObjective(const Executor& executor, std::span<const Tensor> weights, std::uint64_t seed,
                     int max_workers);

  /// Returns the score of the present weights, and waits for the device.
  QuadraticScore evaluate();

  /// Writes the workers' gradients, and waits for the device.
  /// @param step The step, counted from 0, which determines the noise together with the worker.
  /// @param loss_scale Multiplies the gradients.
  /// @param workers The workers' sample counts and gradient tensors.
  /// @param hooks Their `gradients_ready` is called as gradients become complete.
  /// @return The score of the present weights. It has no meaning if no worker has a sample.
  QuadraticScore backward(std::int64_t step, float loss_scale, std::span<const WorkerShard> workers,
                          const ComputeHooks& hooks = {});

 private:
  /// Consecutive chunks that one launch covers.
  struct Segment {
    std::size_t first_chunk;
    std::vector<std::int64_t> cost_before;  ///< As in `Work`.
    /// The tensors from this one on have no chunk before the segment.
    std::size_t first_complete_tensor;
  };

  /// Cuts the chunks into segments of about `values` values, and returns the last segment first.
  std::vector<Segment> split_backwards(std::int64_t values) const;
  /// Checks the workers' gradient tensors, and enters their addresses in `gradients_`.
  void bind(std::span<const WorkerShard> workers);
  /// Returns the arguments that only score a segment.
  QuadraticArgs args_for(const Segment& segment);
  void launch_on(const Segment& segment, const QuadraticArgs& args) const;
  /// Adds up the chunks' scores in their order, so that the sum does not depend on the segments.
  QuadraticScore total_score();

  Executor executor_;
  std::uint64_t seed_;
  int max_workers_;
  std::vector<std::int64_t> sizes_;
  Table<Chunk> chunks_;
  std::vector<Segment> one_segment_, short_segments_;
  Table<QuadraticWeights> weights_;
  Table<void*> gradients_;  ///< For each worker, the address of each tensor's gradient.
  Buffer scores_;
  std::vector<QuadraticScore> host_scores_;
};

}  // namespace fusedstep::detail
