#include <set>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/layout_names.hpp>
#include <fusedstep/suite/checkpoint/reader.hpp>
#include <fusedstep/suite/checkpoint/scalars.hpp>
#include <fusedstep/suite/checkpoint/settings.hpp>
#include <fusedstep/suite/checkpoint/writer.hpp>

namespace fusedstep::checkpoint {
namespace {

void require_same_on_all(Transport& transport, const std::string& name, const std::string& mine) {
  try {
    detail::require_same_text(transport, name, mine);
  } catch (const std::invalid_argument& error) {
    throw Refusal(error.what());
  }
}

/// Collective. Checks the arguments of a `Folder`, and returns its transport.
Transport& validated(const std::shared_ptr<Transport>& transport, const std::string& path,
                     const FolderOptions& options) {
  if (transport == nullptr) throw Refusal("the transport is null");
  require_hdf5();
  const auto layout = static_cast<std::size_t>(options.layout);
  run_or_fail_all(*transport, failure_policy, [&] {
    if (path.empty()) detail::refuse("the folder's path is empty");
    if (options.keep < 0) detail::refuse("keep is ", options.keep, ", below 0");
    if (layout >= layout_names.size()) detail::refuse("there is no layout ", layout);
  });
  require_same_on_all(
      *transport, "the folder's options",
      detail::concat("keep ", options.keep, ", per_rank ", options.per_rank, ", parallel ",
                     options.parallel, ", layout ", layout_names[layout].name));
  return *transport;
}

}  // namespace

struct Folder::Impl {
  Impl(const std::string& path, std::shared_ptr<Transport> ranks, const FolderOptions& asked)
      : transport(std::move(ranks)),
        options(asked),
        directory(path, validated(transport, path, asked), warnings),
        belongs_to_this_run(directory.empty()) {}

  /// Collective.
  std::unique_ptr<StateLayout> layout_of(const StateDict& state, const Run& run) const {
    std::unique_ptr<StateLayout> layout;
    run_or_fail_all(*transport, failure_policy,
                    [&] { layout = std::make_unique<StateLayout>(state, run); });
    return layout;
  }

  int own_part() const { return options.per_rank ? transport->rank() : shared_part; }

  /// Collective.
  void require_may_save(std::int64_t step) const {
    require_same_on_all(*transport, "the step to save", detail::concat(step));
    if (!belongs_to_this_run)
      throw Refusal(directory.root() +
                    " holds checkpoints that have not been resumed, and may be another run's");
    if (step <= newest_step)
      throw Refusal(detail::concat("the step to save is ", step, "; it must be ", newest_step + 1,
                                   " or later"));
  }

  /// Deletes what is older than the newest `options.keep` checkpoints that are not damaged.
  void prune() {
    if (options.keep == 0) return;
    std::set<std::int64_t> kept;
    for (const Candidate& candidate : directory.candidates()) {
      if (candidate.step <= newest_step && !damaged_steps.contains(candidate.step) &&
          std::ssize(kept) < options.keep)
        kept.insert(candidate.step);
    }
    if (std::ssize(kept) == options.keep) directory.prune(*kept.begin());
  }

  std::shared_ptr<Transport> transport;
  FolderOptions options;
  std::vector<std::string> warnings;
  CheckpointDirectory directory;
  bool belongs_to_this_run;       ///< True if the folder was empty, or has been resumed.
  std::int64_t newest_step = -1;  ///< The step that was last saved or resumed.
  std::set<std::int64_t> damaged_steps;
};

Folder::Folder(const std::string& path, std::shared_ptr<Transport> transport,
               const FolderOptions& options)
    : impl_(std::make_unique<Impl>(path, std::move(transport), options)) {}

Folder::Folder(Folder&& other) noexcept = default;
Folder& Folder::operator=(Folder&& other) noexcept = default;
Folder::~Folder() = default;

bool Folder::empty() const { return impl_->directory.empty(); }

std::optional<Found> Folder::peek() {
  for (const Candidate& candidate : impl_->directory.candidates()) {
    try {
      return peek_checkpoint(*impl_->transport, impl_->directory, candidate);
    } catch (const Damaged&) {  // NOLINT(bugprone-empty-catch): `resume` will warn of it
    }
  }
  return std::nullopt;
}

std::optional<Found> Folder::resume(DistributedOptimizer& optimizer, const Run& run) {
  return resume(optimizer.state(), run);
}

std::optional<Found> Folder::resume(StateDict state, const Run& run) {
  if (empty()) return std::nullopt;
  Impl& impl = *impl_;
  const std::unique_ptr<StateLayout> layout = impl.layout_of(state, run);
  std::vector<std::string> faults;
  for (const Candidate& candidate : impl.directory.candidates()) {
    try {
      Found found = load_checkpoint(*impl.transport, impl.directory, candidate, *layout, state);
      for (const std::string& fault : faults)
        impl.warnings.push_back(detail::concat(fault, "; falling back to step ", found.step));
      impl.belongs_to_this_run = true;
      impl.newest_step = found.step;
      impl.damaged_steps.erase(found.step);
      return found;
    } catch (const Damaged& error) {
      faults.emplace_back(error.what());
      impl.damaged_steps.insert(candidate.step);
    }
  }
  throw Refusal(detail::concat("every checkpoint in ", impl.directory.root(), " is damaged (",
                               faults.size(), " tried). The newest: ", faults[0]));
}

std::string Folder::save(std::int64_t step, DistributedOptimizer& optimizer, const Run& run,
                         const Settings& notes, const std::string& history) {
  return save(step, optimizer.state(), run, notes, history);
}

std::string Folder::save(std::int64_t step, const StateDict& state, const Run& run,
                         const Settings& notes, const std::string& history) {
  Impl& impl = *impl_;
  Transport& transport = *impl.transport;
  CheckpointDirectory& directory = impl.directory;
  const std::unique_ptr<StateLayout> layout = impl.layout_of(state, run);
  impl.require_may_save(step);
  Header header{.step = step,
                .settings = layout->settings(),
                .notes = notes,
                .is_packed = layout->is_packed(impl.options.layout)};
  run_or_fail_all(transport, failure_policy, [&] {
    require_storable(notes);
    header.progress = format_scalars(state);
  });

  const FileName name{.step = step, .part = impl.own_part()};
  std::string path = name.path_in(directory.root());
  try {
    const std::string temporary = directory.begin_save(name);
    const std::uint64_t fingerprint =
        write_checkpoint(transport, *layout, std::move(header), temporary, impl.options);
    run_or_fail_all(transport, failure_policy, [&] {
      if (transport.rank() == 0) write_history(temporary, path, fingerprint, history);
    });
    directory.commit(temporary, name);
  } catch (const Refusal&) {
    directory.clear_scratch(name.part);
    throw;
  } catch (const Failure& failure) {
    directory.clear_scratch(name.part);
    throw Failure(
        detail::concat("cannot save step ", step, " in ", directory.root(), ": ", failure.what()));
  }
  impl.newest_step = step;
  impl.damaged_steps.erase(step);
  impl.prune();
  return path;
}

std::string Folder::scratch_folder() const {
  return impl_->directory.scratch_folder(impl_->own_part());
}

std::vector<std::string> Folder::take_warnings() { return std::exchange(impl_->warnings, {}); }

}  // namespace fusedstep::checkpoint
