#include <algorithm>
#include <functional>
#include <type_traits>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/broadcast.hpp>
#include <fusedstep/comm/reduce_scatter.hpp>
#include <fusedstep/kernels/codec/codec.hpp>
#include <fusedstep/kernels/core/chunks.hpp>
#include <fusedstep/suite/bench/carrier.hpp>

namespace fusedstep::suite {
namespace {

using detail::Traffic;
using Use = detail::Stream::Use;

/// What all carriers work on.
struct Ends {
  const Job& job;
  const ExchangeRecipe& recipe;
  const std::vector<Arena>& sources;
  const Arena& result;
  std::vector<std::int64_t> sizes = detail::sizes_of(result.tensors());

  const std::shared_ptr<Transport>& transport() const { return job.transport(recipe.transport); }
  Use writing() const {
    return detail::outgrows_caches(sizes) ? Use::overwrite_far : Use::overwrite;
  }

  /// A shard for each worker, owned by its rank.
  std::vector<int> owners() const {
    std::vector<int> all;
    for (int rank = 0; rank < job.ranks().size(); ++rank)
      all.insert(all.end(), workers_of_rank(rank, job.ranks().size(), recipe.options.workers).count,
                 rank);
    return all;
  }

  /// The part of an arena that holds this rank's shards.
  Tensor own_part(const Arena& arena) const {
    const WorkerRange mine =
        workers_of_rank(job.ranks().rank(), job.ranks().size(), recipe.options.workers);
    if (mine.count == 0) return {};
    const Tensor& first = arena.tensors()[mine.first];
    return {first.data(), first.type(), mine.count * Arena::padded(first.size(), first.type())};
  }

  CopyOptions copy_options() const {
    const AllReduceOptions& options = recipe.options;
    return {options.codec, options.bucket_bytes, options.type, options.encoding, options.residuals};
  }

  /// `read` has what this rank encodes, and `written` takes what it decodes.
  std::vector<Traffic> traffic(const Collective* collective, const std::vector<Tensor>& read,
                               const Tensor& written) const {
    std::vector<Traffic> passes;
    for (std::size_t i = 0; recipe.options.guard && i < read.size(); ++i)
      passes.push_back({{read[i], Use::read}});
    const std::size_t first = passes.size();
    for (const Tensor& source : read) passes.push_back({{source, Use::read}});
    const int senders = collective != nullptr ? collective->local_senders() : 0;
    passes.resize(std::max(passes.size(), first + std::max(senders, 1)));
    for (int i = 0; i < senders; ++i)
      passes[first + i].push_back({collective->worker_residual(i), Use::update});
    passes.back().push_back({written, writing()});
    if (collective != nullptr) passes.push_back({{collective->owner_residual(), Use::update}});
    return passes;
  }

  std::vector<Tensor> flat_sources() const {
    std::vector<Tensor> all(sources.size());
    std::ranges::transform(sources, all.begin(), &Arena::flat);
    return all;
  }
};

/// All tensors in one call, with nothing encoded or divided.
class NativeCarrier final : public Carrier {
 public:
  explicit NativeCarrier(Ends ends)
      : ends_(std::move(ends)),
        transport_(ends_.job.all_on_host() ? *ends_.job.transport() : *ends_.transport()) {}

  ExchangeResult run() override {
    const Ranks& ranks = ends_.job.ranks();
    const Tensor total = ends_.result.flat();
    const bool one_each = ends_.recipe.options.workers == ranks.size();
    if (!one_each) add_local(total);
    ranks.watched("MPI_Allreduce", [&] {
      transport_.native_sum_on(ends_.job.executor(), one_each ? ends_.sources[0].flat() : total,
                               total);
    });
    return ExchangeResult(false);
  }

  std::vector<Traffic> traffic() const override {
    return ends_.traffic(nullptr, ends_.flat_sources(), ends_.result.flat());
  }

 private:
  void add_local(const Tensor& result) {
    if (ends_.job.executor().on_host()) {
      result.type() == DataType::f64 ? add_on_host<double>(result) : add_on_host<float>(result);
      return;
    }
    if (!on_device_) {
      flat_ = ends_.flat_sources();
      for (const Tensor& source : flat_) parts_.push_back({{&source, 1}});
      if (parts_.empty()) parts_.push_back({.samples = 0});
      on_device_.emplace(
          ends_.job.executor(), single_process_transport(), std::vector{result.size()},
          AllReduceOptions{.workers = static_cast<int>(parts_.size()), .type = result.type()});
    }
    on_device_->run(parts_, {&result, 1});
  }

  template <class Real>
  void add_on_host(const Tensor& result) const {
    auto* const total = static_cast<Real*>(result.data());
    const auto values = [&](std::size_t worker) {
      return static_cast<const Real*>(ends_.sources[worker].flat().data());
    };
    if (ends_.sources.empty()) std::fill_n(total, result.size(), 0);
    if (ends_.sources.size() == 1) std::copy_n(values(0), result.size(), total);
    for (std::size_t worker = 1; worker < ends_.sources.size(); ++worker) {
      const Real* so_far = worker == 1 ? values(0) : total;
      std::transform(so_far, so_far + result.size(), values(worker), total, std::plus());
    }
  }

  Ends ends_;
  Transport& transport_;
  // To add a GPU's local workers:
  std::vector<Tensor> flat_;
  std::vector<Contribution> parts_;
  std::optional<AllReduce> on_device_;
};

template <class Sum>
class SumCarrier final : public Carrier {
 public:
  template <class... Owners>
  explicit SumCarrier(Ends ends, const Owners&... owners)
      : ends_(std::move(ends)),
        sum_(ends_.job.executor(), ends_.transport(), ends_.sizes, owners...,
             ends_.recipe.options) {
    for (const Arena& source : ends_.sources) parts_.push_back({source.tensors()});
  }

  ExchangeResult run() override { return sum_.run(parts_, ends_.result.tensors()); }

  bool run_whole() override {
    const bool has_result = !run().skipped();
    if (scatters) {
      AllGather(ends_.job.executor(), ends_.transport(), ends_.sizes, ends_.owners(),
                {.type = ends_.recipe.options.type})
          .run(ends_.result.tensors());
    }
    return has_result;
  }

  std::vector<Traffic> traffic() const override {
    return ends_.traffic(&sum_, ends_.flat_sources(),
                         scatters ? ends_.own_part(ends_.result) : ends_.result.flat());
  }
  Collective* collective() override { return &sum_; }

 private:
  static constexpr bool scatters = std::is_same_v<Sum, ReduceScatter>;

  Ends ends_;
  Sum sum_;
  std::vector<Contribution> parts_;
};

template <class Copy>
class CopyCarrier final : public Carrier {
 public:
  /// `read` is what this rank owns of its source.
  template <class Owners>
  CopyCarrier(Ends ends, const Owners& owners, const Tensor& read)
      : ends_(std::move(ends)),
        copy_(ends_.job.executor(), ends_.transport(), ends_.sizes, owners, ends_.copy_options()),
        read_(read) {}

  ExchangeResult run() override {
    copy_.run(ends_.sources[0].tensors(), ends_.result.tensors());
    return ExchangeResult(false);
  }
  std::vector<Traffic> traffic() const override {
    return ends_.traffic(&copy_, {read_}, ends_.result.flat());
  }
  Collective* collective() override { return &copy_; }

 private:
  Ends ends_;
  Copy copy_;
  Tensor read_;
};

class CodecCarrier final : public Carrier {
 public:
  explicit CodecCarrier(Ends ends)
      : ends_(std::move(ends)),
        options_(ends_.recipe.options),
        codec_(ends_.job.executor(), options_.codec, ends_.sizes, options_.encoding, options_.type),
        wire_(ends_.job.executor(), "wire", codec_.wire_bytes()) {
    if (options_.residuals && find_codec(options_.codec).lossy)
      residual_.emplace(ends_.job.executor(), "residual", ends_.sizes, options_.type);
  }

  ExchangeResult run() override {
    if (ends_.recipe.op == Op::encode || calls_ == 0) encode();
    if (ends_.recipe.op == Op::decode) codec_.decode(wire(), ends_.result.tensors());
    return ExchangeResult(false);
  }

  bool run_whole() override {
    encode();
    codec_.decode(wire(), ends_.result.tensors());
    return true;
  }

  std::vector<Traffic> traffic() const override {
    const Tensor words(wire_.as<float>(), wire_.bytes() / 4);
    if (ends_.recipe.op == Op::decode)
      return {{{words, Use::read}, {ends_.result.flat(), ends_.writing()}}};
    return {
        {{ends_.sources[0].flat(), Use::read}, {residual(), Use::update}, {words, Use::overwrite}}};
  }

 private:
  void encode() { codec_.encode(ends_.sources[0].tensors(), wire(), residual(), calls_++); }
  std::span<std::byte> wire() const {
    return {wire_.as<std::byte>(), static_cast<std::size_t>(wire_.bytes())};
  }
  Tensor residual() const { return residual_ ? residual_->flat() : Tensor(); }

  Ends ends_;
  const AllReduceOptions& options_;
  Codec codec_;
  Buffer wire_;
  std::optional<Arena> residual_;
  std::uint64_t calls_ = 0;
};

std::unique_ptr<Carrier> carrier_for(const Ends& ends) {
  if (ends.recipe.native) return std::make_unique<NativeCarrier>(ends);
  switch (ends.recipe.op) {
    case Op::allreduce:
      return std::make_unique<SumCarrier<AllReduce>>(ends);
    case Op::reduce_scatter:
      return std::make_unique<SumCarrier<ReduceScatter>>(ends, ends.owners());
    case Op::all_gather:
      return std::make_unique<CopyCarrier<AllGather>>(ends, ends.owners(),
                                                      ends.own_part(ends.sources[0]));
    case Op::broadcast:
      return std::make_unique<CopyCarrier<Broadcast>>(
          ends, 0, ends.job.ranks().is_root() ? ends.sources[0].flat() : Tensor());
    case Op::encode:
    case Op::decode:
      break;
  }
  return std::make_unique<CodecCarrier>(ends);
}

}  // namespace

std::unique_ptr<Carrier> make_carrier(const Job& job, const ExchangeRecipe& recipe,
                                      const std::vector<Arena>& sources, const Arena& result) {
  std::unique_ptr<Carrier> carrier;
  // Each allocates only after its last collective call, so a rank that fails then can still agree.
  job.ranks().run_or_fail_all([&] { carrier = carrier_for({job, recipe, sources, result}); });
  return carrier;
}

}  // namespace fusedstep::suite
