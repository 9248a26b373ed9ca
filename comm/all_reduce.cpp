#include <algorithm>
#include <utility>

#include <fusedstep/comm/all_reduce.hpp>
#include <fusedstep/comm/pipeline.hpp>
#include <fusedstep/kernels/codec/rescale.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/core/scalar.hpp>
#include <fusedstep/kernels/launch/launch.hpp>
#include <fusedstep/kernels/reduce/range_check.hpp>
#include <fusedstep/kernels/reduce/tree_sum.hpp>

namespace fusedstep {
namespace {

using detail::concat;
using detail::refuse;

static_assert(max_workers <= detail::max_tree_leaves);

/// No sum of such values over the workers and over a block can overflow.
constexpr float largest_exchanged = 0x1p100F;

void require_same(Transport& transport, const char* setting, const std::string& mine) {
  const std::vector<std::string> all = detail::gather_text(transport, mine);
  const auto other = std::ranges::find_if(all, [&](const auto& text) { return text != all[0]; });
  if (other != all.end()) {
    refuse("ranks disagree on ", setting, ": rank 0 has ", all[0], ", rank ", other - all.begin(),
           " has ", *other);
  }
}

std::string summary_of(const std::vector<std::int64_t>& sizes) {
  std::uint64_t total = 0;
  std::uint64_t checksum = 0;
  for (const std::int64_t size : sizes) {
    total += size;
    checksum = (checksum ^ size) * 0x100000001b3U + 1;
  }
  return concat(sizes.size(), " tensors of ", total, " values (checksum ", std::hex, checksum, ')');
}

/// Compares before it checks, so that all ranks throw or none does, and fills in the defaults.
AllReduceOptions agree_on(const Executor& executor, Transport& transport,
                          const std::vector<std::int64_t>& sizes, AllReduceOptions options) {
  if (options.workers == 0) options.workers = transport.size();
  require_same(transport, "the tensor sizes", summary_of(sizes));
  require_same(transport, "the codec", options.codec);
  require_same(transport, "the reduction", options.reduction == Reduction::sum ? "sum" : "mean");
  require_same(transport, "the workers", concat(options.workers));
  require_same(transport, "the guard", options.guard ? "on" : "off");
  require_same(transport, "bucket_bytes", concat(options.bucket_bytes));

  if (options.workers < 1 || options.workers > max_workers) {
    refuse("workers is ", options.workers, "; it must be from 1 to ", max_workers);
  }
  if (options.bucket_bytes < 0) refuse("bucket_bytes is ", options.bucket_bytes, ", below 0");
  if (options.bucket_bytes == 0) {
    // A CPU wants shares that stay in its caches between stages, and a GPU few, large launches.
    const std::int64_t share_bytes =
        executor.on_host() ? std::int64_t{executor.concurrency()} << 20 : std::int64_t{1} << 28;
    options.bucket_bytes =
        std::ranges::min(detail::gather(transport, share_bytes)) * transport.size();
  }
  return options;
}

/// What ranks must learn from each other before any gradient travels.
struct Header {
  std::int64_t samples = 0;
  std::int64_t out_of_range = 0;
};

}  // namespace

class AllReduce::Plan {
 public:
  Plan(const Executor& executor, std::shared_ptr<Transport> transport,
       std::vector<std::int64_t> sizes, const AllReduceOptions& options)
      : executor_(executor),
        transport_(std::move(transport)),
        sizes_(std::move(sizes)),
        options_(agree_on(executor, *transport_, sizes_, options)),
        pipeline_(executor, transport_, find_codec(options_.codec), options_.workers,
                  detail::BucketPlan(sizes_, find_codec(options_.codec), options_.workers,
                                     transport_->size(), options_.bucket_bytes)),
        gradients_(executor, "fusedstep::gradients",
                   std::vector<const float*>(pipeline_.local_workers().count * sizes_.size())),
        results_(executor, "fusedstep::results", std::vector<float*>(sizes_.size())),
        verdict_(executor, "fusedstep::verdict", sizeof(std::int64_t)),
        headers_(transport_->size()) {}

  ExchangeResult run(std::span<const Contribution> local, std::span<const Tensor> results) {
    Header mine{.samples = bind(local, results)};
    float divisor = 1;
    if (options_.guard || options_.reduction == Reduction::mean) {
      mine.out_of_range = options_.guard && finds_value_out_of_range() ? 1 : 0;
      transport_->all_gather(&mine, headers_.data(), sizeof(Header));
      std::int64_t samples = 0;
      for (const Header& header : headers_) {
        if (header.out_of_range != 0) return ExchangeResult(true);
        samples += header.samples;
      }
      if (samples == 0) return ExchangeResult(true);
      if (options_.reduction == Reduction::mean) divisor = static_cast<float>(samples);
    }
    pipeline_.run({gradients_.resident(), results_.resident(), std::ssize(sizes_), divisor});
    return ExchangeResult(false);
  }

  const detail::Pipeline& pipeline() const { return pipeline_; }

  const Executor& executor() const { return executor_; }

 private:
  /// Checks and enters this call's tensors, and returns this rank's samples.
  std::int64_t bind(std::span<const Contribution> local, std::span<const Tensor> results) {
    const std::size_t tensors = sizes_.size();
    if (std::ssize(local) != pipeline_.local_workers().count) {
      refuse("run got ", local.size(), " contributions, but rank ", transport_->rank(), " hosts ",
             pipeline_.local_workers().count, " workers");
    }
    if (results.size() != tensors) {
      refuse("run got ", results.size(), " results for ", tensors, " tensors");
    }
    for (std::size_t i = 0; i < tensors; ++i) {
      bind_tensor(executor_, results[i], {"result", i, sizes_[i], results[i].order(), true},
                  results_, i);
    }

    std::int64_t samples = 0;
    for (std::size_t worker = 0; worker < local.size(); ++worker) {
      const Contribution& part = local[worker];
      if (part.samples < 0 || part.samples > max_samples) {
        refuse("a worker has ", part.samples, " samples; it must have from 0 to 2^40");
      }
      if (part.samples > 0 && part.gradients.size() != tensors) {
        refuse("a worker has ", part.gradients.size(), " gradients for ", tensors, " tensors");
      }
      samples += part.samples;
      for (std::size_t i = 0; i < tensors; ++i) {
        const bool used = part.samples > 0 && !results[i].absent();
        bind_tensor(executor_, used ? part.gradients[i] : Tensor(),
                    {"gradient", i, sizes_[i], results[i].order(), false}, gradients_,
                    worker * tensors + i);
      }
    }
    return samples;
  }

  bool finds_value_out_of_range() {
    const std::int64_t blocks = pipeline_.plan().all().count();
    auto* verdict = verdict_.as<std::int64_t>();
    detail::launch(
        {executor_, "fusedstep::comm::guard", blocks * pipeline_.local_workers().count},
        detail::RangeCheckArgs{pipeline_.resident_blocks(), blocks, gradients_.resident(),
                               std::ssize(sizes_), largest_exchanged, verdict, ++stamp_});
    std::int64_t found = 0;
    executor_.download(&found, verdict, sizeof(found));
    return found == stamp_;
  }

  Executor executor_;
  std::shared_ptr<Transport> transport_;
  std::vector<std::int64_t> sizes_;
  AllReduceOptions options_;
  detail::Pipeline pipeline_;
  detail::Table<const float*> gradients_;
  detail::Table<float*> results_;
  Buffer verdict_;
  std::int64_t stamp_ = 0;
  std::vector<Header> headers_;
};

AllReduce::AllReduce(const Executor& executor, std::shared_ptr<Transport> transport,
                     std::vector<std::int64_t> sizes, const AllReduceOptions& options) {
  if (transport == nullptr) refuse("the transport is null");
  plan_ = std::make_unique<Plan>(executor, std::move(transport), std::move(sizes), options);
}

AllReduce::AllReduce(AllReduce&& other) noexcept = default;
AllReduce& AllReduce::operator=(AllReduce&& other) noexcept = default;
AllReduce::~AllReduce() = default;

ExchangeResult AllReduce::run(std::span<const Contribution> local,
                              std::span<const Tensor> results) {
  return plan_->run(local, results);
}

ExchangeResult AllReduce::run(std::span<const Tensor> tensors, std::int64_t samples) {
  const Contribution only{tensors, samples};
  return plan_->run({&only, 1}, tensors);
}

WorkerRange AllReduce::local_workers() const { return plan_->pipeline().local_workers(); }

void AllReduce::rescale_residuals(double factor) {
  const bool in_range = factor >= 1e-30 && factor <= 1e30;
  if (!in_range) refuse("the residuals' factor is ", factor, "; it must be from 1e-30 to 1e30");
  if (factor == 1) return;
  const Executor& executor = plan_->executor();
  const auto rescale = [&](const Tensor& residual) {
    const std::int64_t length = executor.chunk_size();
    detail::launch({executor, "fusedstep::rescale", detail::ceil_div(residual.size(), length)},
                   detail::RescaleResidualArgs{residual.floats(), residual.size(), length,
                                               static_cast<float>(factor)});
  };
  for (int worker = 0; worker < local_workers().count; ++worker) rescale(worker_residual(worker));
  rescale(owner_residual());
}

Tensor AllReduce::worker_residual(int local_worker) const {
  if (local_worker < 0 || local_worker >= local_workers().count) {
    refuse("there is no local worker ", local_worker, "; this rank hosts ", local_workers().count);
  }
  return plan_->pipeline().worker_residual(local_worker);
}

Tensor AllReduce::owner_residual() const { return plan_->pipeline().owner_residual(); }

std::int64_t AllReduce::bytes_sent() const { return plan_->pipeline().bytes_sent(); }

}  // namespace fusedstep
