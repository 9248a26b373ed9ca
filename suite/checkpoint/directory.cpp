#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <numeric>
#include <random>
#include <thread>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/comm/gather_serialized.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>

namespace fusedstep::checkpoint {
namespace {

namespace fs = std::filesystem;

/// Returns the number that follows `start` in a name, or -1.
template <class Number>
Number number_after(std::string_view start, std::string_view name) {
  Number number = -1;
  if (name.starts_with(start))
    std::from_chars(name.data() + start.size(), name.data() + name.size(), number);
  return number;
}

void remove_quietly(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

}  // namespace

std::string FileName::folder_in(const std::string& root) const {
  return part == shared_part ? root : detail::concat(root, "/ckpt_", part);
}

std::string FileName::path_in(const std::string& root) const {
  return detail::concat(folder_in(root), "/step_", std::setfill('0'), std::setw(8), step, ".h5");
}

Listing::Listing(const std::string& root) {
  const auto add_files = [&](int part) {
    const std::string folder = FileName{.part = part}.folder_in(root);
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      // Opening a pipe would wait for ever. A broken link stays, to be named as unreadable.
      if (std::error_code unknown; entry.is_other(unknown) || entry.is_directory(unknown)) continue;
      const std::string name = entry.path().filename();
      const FileName file{.step = number_after<std::int64_t>("step_", name), .part = part};
      const std::string path = detail::concat(folder, '/', name);
      if (file.step >= 0 && path == file.path_in(root)) files.insert(file);
      if (file.step >= 0 && path == file.staged_in(root)) staged.insert(file);
      if (file.step >= 0 && path == history_path(file.path_in(root))) histories.insert(file);
    }
    return !unreadable;
  };
  add_files(shared_part);
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(root, unreadable)) {
    const int part = number_after<int>("ckpt_", entry.path().filename().string());
    if (part >= 0 && add_files(part)) folders.insert(part);
  }
}

CheckpointDirectory::CheckpointDirectory(std::string root, Transport& transport,
                                         std::vector<std::string>& warnings)
    : root_(std::move(root)), transport_(transport) {
  while (root_.size() > 1 && root_.ends_with('/')) root_.pop_back();
  run_or_fail_all(transport_, failure_policy, [&] {
    if (transport_.rank() == 0) lock(warnings);
  });
  const Listing before(root_);
  gather_listings(before);
  std::set<std::int64_t> committed;
  for (const auto& [name, readers] : readers_) {
    if (name.part != shared_part) committed.insert(name.step);
  }
  // No file gets its final name before all are staged. If one has it, the staged files of that step
  // are therefore complete, and can get theirs.
  for (const FileName& name : before.staged) {
    std::error_code done_by_another;
    if (committed.contains(name.step) && !readers_.contains(name))
      fs::rename(name.staged_in(root_), name.path_in(root_), done_by_another);
    leftovers_.push_back(name.staged_in(root_));
  }
  for (const int part : before.folders) leftovers_.push_back(scratch_folder(part));
  if (transport_.rank() == 0) leftovers_.push_back(scratch_folder(shared_part));
  detail::gather(transport_, 0);  // A barrier, so that the next listing sees all ranks' renames.
  gather_listings(Listing(root_));
  for (const FileName& name : before.histories) {
    if (!readers_.contains(name)) leftovers_.push_back(history_path(name.path_in(root_)));
  }
}

std::string CheckpointDirectory::scratch_folder(int part) const {
  return FileName{.part = part}.folder_in(root_) + "/.writing";
}

void CheckpointDirectory::lock(std::vector<std::string>& warnings) {
  try {
    fs::create_directories(root_);
    lock_.emplace(root_ + "/.lock", O_RDWR | O_CREAT);
  } catch (const std::system_error& error) {
    detail::refuse("cannot use ", root_, " for checkpoints: ", error.code().message());
  }
  // The ranks of a job that was just killed take a moment to end.
  constexpr int tries = 60;
  for (int tried = 0; tried < tries; ++tried) {
    const FileDescriptor::Locking outcome = lock_->try_lock();
    if (outcome == FileDescriptor::Locking::unsupported)
      warnings.push_back(
          root_ +
          " cannot be locked on this file system, so a second job there is noticed only at a save");
    if (outcome != FileDescriptor::Locking::busy) {
      last_token_ = lock_->read_all();
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  detail::refuse(root_, " is in use by another job, which holds ", root_, "/.lock");
}

/// Each save leaves a new token in the lock's file. That exposes a second job which the lock has
/// not kept out, as under Lustre's `localflock` or after the file was deleted.
void CheckpointDirectory::claim_folder(const std::string& token) {
  fs::create_directories(root_);
  // The file is opened again, since NFS would otherwise answer from its cache.
  const FileDescriptor file(root_ + "/.lock", O_RDWR | O_CREAT);
  if (const std::string found = file.read_all(); !found.empty() && found != last_token_)
    throw std::runtime_error("another job has saved there meanwhile; give each its own folder");
  file.write_at_start(token);
  last_token_ = file.read_all();
}

/// A new file is no more readable than the one that it replaces, or than the newest checkpoint.
unsigned CheckpointDirectory::mode_for(FileName name) const {
  const auto permissions_of = [&](FileName file) {
    std::error_code absent;  // Then all bits are set.
    return static_cast<unsigned>(fs::status(file.path_in(root_), absent).permissions());
  };
  unsigned mode = 0666U & permissions_of(name);
  if (!readers_.empty()) {
    const std::int64_t newest = readers_.rbegin()->first.step;
    for (const int part : {shared_part, 0, name.part}) mode &= permissions_of({newest, part});
  }
  return mode | 0600U;
}

void CheckpointDirectory::gather_listings(const Listing& mine) {
  // A message has a rank's folders, and for each file its step, its part and whether it is
  // readable.
  using Visible = std::pair<std::set<int>, std::vector<std::tuple<std::int64_t, int, bool>>>;
  Visible visible(mine.folders, {});
  for (const FileName& name : mine.files)
    visible.second.emplace_back(name.step, name.part,
                                access(name.path_in(root_).c_str(), R_OK) == 0);
  readers_.clear();
  detail::gather_serialized(transport_, visible, [&](int rank, Visible theirs) {
    folders_.merge(theirs.first);
    for (const auto& [step, part, is_readable] : theirs.second) {
      std::vector<int>& readers = readers_[{.step = step, .part = part}];
      if (is_readable) readers.push_back(rank);
    }
  });
}

std::vector<Candidate> CheckpointDirectory::candidates() const {
  std::vector<Candidate> all;
  for (const auto& [name, readers] : readers_) {
    // The ranks' files of one step form one candidate, and a shared file of that step another.
    const bool joins =
        !all.empty() && all.back().step == name.step && !all.back().readers.contains(shared_part);
    if (!joins) all.push_back({.step = name.step, .readers = {}});
    all.back().readers[name.part] = readers;
  }
  std::ranges::reverse(all);
  return all;
}

std::string CheckpointDirectory::begin_save(FileName name) {
  const std::string token = detail::concat(std::hex, std::setfill('0'), std::setw(8),
                                           detail::gather(transport_, std::random_device()())[0]);
  run_or_fail_all(transport_, failure_policy, [&] {
    if (transport_.rank() == 0) claim_folder(token);
  });
  run_or_fail_all(transport_, failure_policy,
                  [&] { std::ranges::for_each(std::exchange(leftovers_, {}), remove_quietly); });
  const std::string scratch = scratch_folder(name.part);
  std::string path = detail::concat(scratch, '/', token, ".tmp");
  run_or_fail_all(transport_, failure_policy, [&] {
    if (!owns_file(name.part)) return;
    fs::create_directories(scratch);
    const FileDescriptor created(path, O_WRONLY | O_CREAT | O_EXCL, mode_for(name));
    FileDescriptor(root_, O_RDONLY | O_DIRECTORY).sync();
  });
  return path;
}

void CheckpointDirectory::commit(const std::string& written, FileName name) {
  const bool shared = name.part == shared_part;
  if (!shared)
    run_or_fail_all(transport_, failure_policy,
                    [&] { durable_rename(written, name.staged_in(root_)); });
  run_or_fail_all(transport_, failure_policy, [&] {
    if (owns_file(name.part))
      durable_rename(shared ? written : name.staged_in(root_), name.path_in(root_));
  });
  clear_scratch(name.part);
  // A damaged checkpoint of this step may have had another layout or more ranks, whose files
  // remain.
  remove_files([&](const FileName& old) {
    const bool is_replaced =
        shared ? old.part == shared_part : old.part >= 0 && old.part < transport_.size();
    return old.step == name.step && !is_replaced;
  });
  if (shared) {
    std::vector<int>& all = readers_[name] = std::vector<int>(transport_.size());
    std::iota(all.begin(), all.end(), 0);
  }
  for (int rank = 0; !shared && rank < transport_.size(); ++rank) {
    readers_[{name.step, rank}] = {rank};
    folders_.insert(rank);
  }
}

void CheckpointDirectory::clear_scratch(int part) const {
  if (owns_file(part)) remove_quietly(scratch_folder(part));
}

void CheckpointDirectory::prune(std::int64_t first_kept) {
  remove_files([&](const FileName& name) { return name.step < first_kept; });
}

void CheckpointDirectory::remove_files(const std::function<bool(const FileName&)>& should_remove) {
  std::erase_if(readers_, [&](const auto& file) {
    const auto& [name, readers] = file;
    if (should_remove(name) && !readers.empty() && readers[0] == transport_.rank()) {
      unlink(name.path_in(root_).c_str());
      unlink(history_path(name.path_in(root_)).c_str());
    }
    return should_remove(name);
  });
}

}  // namespace fusedstep::checkpoint
