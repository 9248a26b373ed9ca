#include <algorithm>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>
#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/suite/bench/exchange_op.hpp>
#include <fusedstep/suite/bench/native_collective.hpp>
#include <fusedstep/suite/bench/source_gradients.hpp>

namespace fusedstep::suite {
namespace {

using detail::Traffic;
using Use = detail::Stream::Use;

/// The arguments of `make_exchange_op`, which every operation keeps.
struct Operands {
  const Job& job;
  const ExchangeConfig& config;
  const std::vector<Arena>& sources;
  const Arena& result;
  std::vector<std::int64_t> sizes = detail::sizes_of(result.tensors());

  const std::shared_ptr<Transport>& transport() const { return job.transport(config.transport); }

  /// A sharded message has a tensor for each worker. This returns the rank that owns each.
  std::vector<int> owners() const {
    std::vector<int> all;
    for (int rank = 0; rank < job.ranks().size(); ++rank)
      all.insert(all.end(), workers_of_rank(rank, job.ranks().size(), config.options.workers).count,
                 rank);
    return all;
  }

  /// Returns the passes over memory of this rank's part in a collective. `collective` has the
  /// residuals, and is null for the native one.
  std::vector<Traffic> traffic(const Collective* collective) const {
    std::vector<Tensor> read = flat_views(sources);
    if (config.op == Op::all_gather) read[0] = own_shards(job.ranks(), config, read[0]);
    if (config.op == Op::broadcast && !job.ranks().is_root()) read[0] = Tensor();
    const bool scatters = config.op == Op::reduce_scatter;
    return exchange_traffic(
        {.read = std::move(read),
         .written = scatters ? own_shards(job.ranks(), config, result.flat()) : result.flat(),
         .collective = collective,
         .guard = config.options.guard});
  }

  /// Gives every rank the whole result of a reduce-scatter, and does nothing after other
  /// operations.
  void gather_scattered_result() const {
    if (config.op != Op::reduce_scatter) return;
    AllGather(job.executor(), transport(), sizes, owners(), {.type = config.options.type})
        .run(result.tensors());
  }

  CopyOptions copy_options() const {
    const AllReduceOptions& options = config.options;
    return {.codec = options.codec,
            .bucket_bytes = options.bucket_bytes,
            .type = options.type,
            .encoding = options.encoding,
            .residuals = options.residuals};
  }
};

class NativeOp final : public ExchangeOp {
 public:
  explicit NativeOp(Operands operands)
      : operands_(std::move(operands)),
        native_(operands_.job, operands_.config, operands_.sources, operands_.result.flat()) {}

  void run() override { native_.run(); }
  void run_for_check() override {
    run();
    operands_.gather_scattered_result();
  }
  std::vector<Traffic> traffic() const override { return operands_.traffic(nullptr); }

 private:
  Operands operands_;
  NativeCollective native_;
};

/// `Sum` is `AllReduce` or `ReduceScatter`.
template <class Sum>
class SumOp final : public ExchangeOp {
 public:
  template <class... Owners>
  explicit SumOp(Operands operands, const Owners&... owners)
      : operands_(std::move(operands)),
        sum_(operands_.job.executor(), operands_.transport(), operands_.sizes, owners...,
             operands_.config.options) {
    contributions_.reserve(operands_.sources.size());
    for (const Arena& source : operands_.sources)
      contributions_.push_back({.gradients = source.tensors()});
  }

  void run() override { sum_.run(contributions_, operands_.result.tensors()); }
  void run_for_check() override {
    run();
    operands_.gather_scattered_result();
  }
  std::vector<Traffic> traffic() const override { return operands_.traffic(&sum_); }
  Collective* collective() override { return &sum_; }

 private:
  Operands operands_;
  Sum sum_;
  std::vector<Contribution> contributions_;
};

/// `Copy` is `AllGather` or `Broadcast`.
template <class Copy>
class CopyOp final : public ExchangeOp {
 public:
  template <class Owners>
  CopyOp(Operands operands, const Owners& owners)
      : operands_(std::move(operands)),
        copy_(operands_.job.executor(), operands_.transport(), operands_.sizes, owners,
              operands_.copy_options()) {}

  void run() override { copy_.run(operands_.sources[0].tensors(), operands_.result.tensors()); }
  std::vector<Traffic> traffic() const override { return operands_.traffic(&copy_); }
  Collective* collective() override { return &copy_; }

 private:
  Operands operands_;
  Copy copy_;
};

/// Encodes or decodes on each rank, and sends nothing.
class CodecOp final : public ExchangeOp {
 public:
  explicit CodecOp(Operands operands)
      : operands_(std::move(operands)),
        options_(operands_.config.options),
        codec_(operands_.job.executor(), options_.codec, operands_.sizes, options_.encoding,
               options_.type),
        wire_(operands_.job.executor(), "wire", codec_.wire_bytes()) {
    if (options_.residuals && find_codec(options_.codec).lossy)
      residual_.emplace(operands_.job.executor(), "residual", operands_.sizes,
                        detail::compute_type(options_.type));
  }

  void run() override {
    if (operands_.config.op == Op::encode || calls_ == 0) encode();
    if (operands_.config.op == Op::decode) codec_.decode(wire(), operands_.result.tensors());
  }

  void run_for_check() override {
    encode();
    codec_.decode(wire(), operands_.result.tensors());
  }

  std::vector<Traffic> traffic() const override {
    const Tensor words(wire_.as<float>(), wire_.bytes() / 4);
    if (operands_.config.op == Op::decode)
      return {{{words, Use::read}, {operands_.result.flat(), Use::overwrite_non_temporal}}};
    return {{{operands_.sources[0].flat(), Use::read},
             {residual(), Use::update},
             {words, Use::overwrite}}};
  }

  Choices choices() override { return codec_.choices(); }

 private:
  void encode() { codec_.encode(operands_.sources[0].tensors(), wire(), residual(), calls_++); }
  std::span<std::byte> wire() const {
    return {wire_.as<std::byte>(), static_cast<std::size_t>(wire_.bytes())};
  }
  Tensor residual() const { return residual_ ? residual_->flat() : Tensor(); }

  Operands operands_;
  const AllReduceOptions& options_;
  Codec codec_;
  Buffer wire_;
  std::optional<Arena> residual_;
  std::uint64_t calls_ = 0;
};

std::unique_ptr<ExchangeOp> exchange_op_for(const Operands& operands) {
  if (operands.config.native) return std::make_unique<NativeOp>(operands);
  switch (operands.config.op) {
    case Op::allreduce:
      return std::make_unique<SumOp<AllReduce>>(operands);
    case Op::reduce_scatter:
      return std::make_unique<SumOp<ReduceScatter>>(operands, operands.owners());
    case Op::all_gather:
      return std::make_unique<CopyOp<AllGather>>(operands, operands.owners());
    case Op::broadcast:
      return std::make_unique<CopyOp<Broadcast>>(operands, 0);
    case Op::encode:
    case Op::decode:
      break;
  }
  return std::make_unique<CodecOp>(operands);
}

}  // namespace

std::unique_ptr<ExchangeOp> make_exchange_op(const Job& job, const ExchangeConfig& config,
                                             const std::vector<Arena>& sources,
                                             const Arena& result) {
  std::unique_ptr<ExchangeOp> op;
  // Each operation allocates only after its last collective call, so a rank that runs out of memory
  // can still tell the others.
  job.ranks().run_or_fail_all([&] {
    op = exchange_op_for({.job = job, .config = config, .sources = sources, .result = result});
  });
  return op;
}

std::vector<Traffic> exchange_traffic(const ExchangeArrays& arrays) {
  std::vector<Traffic> passes;
  for (std::size_t i = 0; arrays.guard && i < arrays.read.size(); ++i)
    passes.push_back({{arrays.read[i], Use::read}});

  // A sender reads its gradients and updates its residual in one pass. The last of those passes
  // also writes the result.
  const std::size_t first = passes.size();
  for (const Tensor& source : arrays.read) passes.push_back({{source, Use::read}});
  const Collective* const collective = arrays.collective;
  const int senders = collective != nullptr ? collective->local_senders() : 0;
  passes.resize(std::max(passes.size(), first + std::max(senders, 1)));
  for (int i = 0; i < senders; ++i)
    passes[first + i].push_back({collective->worker_residual(i), Use::update});
  passes.back().push_back({arrays.written, Use::overwrite_non_temporal});

  if (collective != nullptr) passes.push_back({{collective->owner_residual(), Use::update}});
  return passes;
}

std::vector<Tensor> flat_views(const std::vector<Arena>& arenas) {
  std::vector<Tensor> all(arenas.size());
  std::ranges::transform(arenas, all.begin(), &Arena::flat);
  return all;
}

}  // namespace fusedstep::suite
