#include <cstring>
#include <filesystem>
#include <random>

#include <fmt/format.h>
#include <sys/stat.h>

#include <fusedstep/results/scratch.hpp>
#include <fusedstep/suite/bench/check.hpp>
#include <fusedstep/suite/job/memory.hpp>
#include <fusedstep/suite/train/checkpoint_policy.hpp>
#include <fusedstep/suite/train/checkpoint_workload.hpp>
#include <fusedstep/suite/train/plain_file.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;

/// Collective. Returns a name for a new folder in `within`, the same on all ranks.
std::string scratch_name(const Ranks& ranks, const std::string& within) {
  std::random_device random;
  return ranks.gather(
      fmt::format("{}/fusedstep-scratch-{:08x}{:08x}", within, random(), random()))[0];
}

/// A private folder that is removed with its contents at the end, even if a signal ends the job.
struct ScratchFolder {
  ScratchFolder(const Ranks& ranks, const std::string& within)
      : path(scratch_name(ranks, within)), remover(path) {
    // Each rank makes it, since nodes may have their own disks.
    ranks.run_or_fail_all([&] {
      fs::create_directories(within);
      if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST)
        throw std::runtime_error(
            fmt::format("cannot write in {}: {}", within, std::strerror(errno)));
    });
  }

  std::string path;
  results::ScratchPath remover;
};

class CheckpointWorkload final : public Workload {
 public:
  CheckpointWorkload(const Job& job, TrainRecipe recipe, const CheckpointIoOptions& io)
      : job_(job),
        ranks_(job.ranks()),
        recipe_(std::move(recipe)),
        writes_(io.op == CheckpointOp::write),
        per_rank_(io.per_rank),
        trainer_(job, recipe_),
        scratch_(ranks_, io.dir),
        checkpoints_(ranks_, {.folder = scratch_.path,
                              .files = {.keep = 1, .per_rank = per_rank_, .layout = io.layout}}),
        plain_(fmt::format("{}/plain{}", scratch_.path, writes_ || per_rank_ ? ranks_.rank() : 0)) {
  }

  void prepare() override {
    for (int step = 0; step < 2; ++step) trainer_.step();
    write();
  }

  /// Takes a step after saving, and the same step again after resuming. Equal digests show that the
  /// checkpoint holds all state that the step depends on.
  CheckResult check() override {
    prepare();
    const auto digest_after_a_step = [&] {
      trainer_.step();
      return digest_of(job_.executor(), trainer_.digest_tensors());
    };
    const std::string unbroken = digest_after_a_step();
    checkpoints_.resume(trainer_);
    if (job_.options().faulty_rank == ranks_.rank())
      plant_fault(job_.executor(), trainer_.digest_tensors());
    const std::string resumed = digest_after_a_step();
    const std::vector<std::string> faults = ranks_.gather(
        resumed == unbroken
            ? ""
            : fmt::format("rank {} on {}: the step after resuming gives {}, but without a break {}",
                          ranks_.rank(), job_.placement().host, resumed, unbroken));
    const auto fault = std::ranges::find_if_not(faults, &std::string::empty);
    return fault == faults.end() ? CheckResult{unbroken, ""} : CheckResult{unbroken, *fault, 1};
  }

  void run() override {
    if (writes_) {
      write();
      return;
    }
    ranks_.run_or_fail_all([&] { drop_from_cache(own_file_); });
    checkpoints_.resume(trainer_);
  }

  /// The limit is a plain write or read of as many bytes as this rank has of the checkpoint.
  std::map<std::string, TimedOp> interleaved_ops() override {
    const std::int64_t mine = writes_ && !per_rank_ ? file_bytes_ / ranks_.size() : file_bytes_;
    if (writes_)
      return {{"limit", {"plain synced write", [this, mine] {
                           ranks_.run_or_fail_all([&] { plain_.write(mine); });
                         }}}};
    ranks_.run_or_fail_all([&] {
      if (per_rank_ || ranks_.is_root()) plain_.write(mine);
    });
    const auto read = [this, mine] {
      ranks_.run_or_fail_all([&] { drop_from_cache(plain_.path()); });
      ranks_.run_or_fail_all([&] { plain_.read(mine); });
    };
    return {{"limit", {"plain read", read}}};
  }

  void add_metrics(double seconds, results::CaseResult& result) override {
    double bytes = 0;
    for (const std::int64_t theirs : detail::gather(*ranks_.transport(), file_bytes_))
      bytes = static_cast<double>(theirs) + (per_rank_ ? bytes : 0);
    result.metrics["file_bytes"] = {bytes, "B", "lower"};
    result.metrics["bandwidth"] = {bytes / seconds, "B/s", "higher"};
    if (const double extra = ranks_.max(extra_memory()); extra >= 0)
      result.metrics["extra_memory"] = {extra, "B", "lower"};
  }

 private:
  void write() {
    checkpoints_.save_as(trainer_, ++label_);
    own_file_ = checkpoints_.last_path();
    ranks_.run_or_fail_all(
        [&] { file_bytes_ = static_cast<std::int64_t>(fs::file_size(own_file_)); });
  }

  /// Returns how far one operation raises the resident size, or -1 if the system does not say.
  double extra_memory() {
    const double before = resident_bytes();
    const double peak = peak_bytes_during([this] { run(); });
    return peak > 0 ? std::max(peak - before, 0.0) : -1;
  }

  const Job& job_;
  const Ranks& ranks_;
  TrainRecipe recipe_;
  bool writes_, per_rank_;
  Trainer trainer_;
  ScratchFolder scratch_;
  CheckpointPolicy checkpoints_;
  PlainFile plain_;
  std::int64_t label_ = 0, file_bytes_ = 0;
  std::string own_file_;
};

}  // namespace

std::unique_ptr<Workload> make_checkpoint_workload(const Job& job, const TrainRecipe& training,
                                                   const CheckpointIoOptions& io) {
  return std::make_unique<CheckpointWorkload>(job, training, io);
}

}  // namespace fusedstep::suite
