#include <set>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/reader.hpp>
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

Transport& usable(const std::shared_ptr<Transport>& transport, const std::string& path,
                  const FolderOptions& options) {
  if (transport == nullptr) throw Refusal("the transport is null");
  require_hdf5();
  require_same_on_all(*transport, "the folder's options",
                      detail::concat("keep ", options.keep, ", per_rank ", options.per_rank,
                                     ", parallel ", options.parallel));
  together(*transport, [&] {
    if (path.empty()) detail::refuse("the folder's path is empty");
    if (options.keep < 0) detail::refuse("keep is ", options.keep, ", below 0");
  });
  return *transport;
}

}  // namespace

struct Folder::Parts {
  Parts(const std::string& path, std::shared_ptr<Transport> on, const FolderOptions& asked)
      : transport(std::move(on)),
        options(asked),
        shelf(path, usable(transport, path, asked), warnings),
        is_ours(shelf.empty()) {}

  /// Collective.
  std::unique_ptr<State> state_of(DistributedOptimizer& optimizer, const Run& run) const {
    optimizer.position();
    std::unique_ptr<State> state;
    together(*transport, [&] { state = std::make_unique<State>(optimizer, run); });
    return state;
  }

  int own_part() const { return options.per_rank ? transport->rank() : shared_part; }

  /// Damaged ones do not count as kept.
  void prune() {
    if (options.keep == 0) return;
    std::set<std::int64_t> kept;
    for (const Candidate& candidate : shelf.candidates()) {
      if (candidate.step <= newest && !damaged.contains(candidate.step) &&
          std::ssize(kept) < options.keep)
        kept.insert(candidate.step);
    }
    if (std::ssize(kept) == options.keep) shelf.prune(*kept.begin());
  }

  std::shared_ptr<Transport> transport;
  FolderOptions options;
  std::vector<std::string> warnings;
  Shelf shelf;
  bool is_ours;  ///< Whether its checkpoints are known to be this run's.
  std::int64_t newest = -1;
  std::set<std::int64_t> damaged;
};

Folder::Folder(const std::string& path, std::shared_ptr<Transport> transport,
               const FolderOptions& options)
    : parts_(std::make_unique<Parts>(path, std::move(transport), options)) {}

Folder::Folder(Folder&& other) noexcept = default;
Folder& Folder::operator=(Folder&& other) noexcept = default;
Folder::~Folder() = default;

bool Folder::empty() const { return parts_->shelf.empty(); }

std::optional<Found> Folder::peek() {
  for (const Candidate& candidate : parts_->shelf.candidates()) {
    try {
      return peek_checkpoint(*parts_->transport, parts_->shelf, candidate);
    } catch (const Damaged&) {  // NOLINT(bugprone-empty-catch): `resume` will warn of it
    }
  }
  return std::nullopt;
}

std::optional<Found> Folder::resume(DistributedOptimizer& optimizer, const Run& run) {
  Parts& parts = *parts_;
  if (empty()) return std::nullopt;
  std::vector<std::string> faults;
  for (const Candidate& candidate : parts.shelf.candidates()) {
    try {
      Found found = load_checkpoint(*parts.transport, parts.shelf, candidate,
                                    *parts.state_of(optimizer, run));
      for (const std::string& fault : faults)
        parts.warnings.push_back(detail::concat(fault, "; falling back to step ", found.step));
      parts.is_ours = true;
      parts.newest = found.step;
      parts.damaged.erase(found.step);
      return found;
    } catch (const Damaged& error) {
      faults.emplace_back(error.what());
      parts.damaged.insert(candidate.step);
    }
  }
  throw Refusal(detail::concat("every checkpoint in ", parts.shelf.root(), " is damaged (",
                               faults.size(), " tried). The newest: ", faults[0]));
}

std::string Folder::save(std::int64_t step, DistributedOptimizer& optimizer, const Run& run,
                         const Settings& notes, const std::string& history) {
  Parts& parts = *parts_;
  Transport& transport = *parts.transport;
  const std::unique_ptr<State> state = parts.state_of(optimizer, run);
  require_same_on_all(transport, "the step to save", detail::concat(step));
  if (!parts.is_ours)
    throw Refusal(parts.shelf.root() +
                  " holds checkpoints that have not been resumed, and may be another run's");
  if (step <= parts.newest)
    throw Refusal(detail::concat("the step to save is ", step, "; it must be ", parts.newest + 1,
                                 " or later"));
  together(transport, [&] { require_storable(notes); });

  const FileName name{step, parts.own_part()};
  try {
    const std::string written = parts.shelf.begin(name);
    const std::uint64_t fingerprint =
        write_checkpoint(transport, *state, {.step = step, .notes = notes}, written, parts.options);
    together(transport, [&] {
      if (transport.rank() == 0)
        write_history(written, name.path_in(parts.shelf.root()), fingerprint, history);
    });
    parts.shelf.commit(written, name);
  } catch (const Failure& failure) {
    parts.shelf.clear_scratch(name.part);
    throw Failure(detail::concat("cannot save step ", step, " in ", parts.shelf.root(), ": ",
                                 failure.what()));
  }
  parts.newest = step;
  parts.damaged.erase(step);
  parts.prune();
  return name.path_in(parts.shelf.root());
}

std::string Folder::scratch_folder() const {
  return parts_->shelf.scratch_folder(parts_->own_part());
}

std::vector<std::string> Folder::take_warnings() { return std::exchange(parts_->warnings, {}); }

}  // namespace fusedstep::checkpoint
