#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <numeric>
#include <random>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/letter.hpp>
#include <fusedstep/suite/checkpoint/shelf.hpp>

namespace fusedstep::checkpoint {
namespace {

namespace fs = std::filesystem;

/// The number that follows `start` in a name, or -1.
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
    const std::string folder = FileName{0, part}.folder_in(root);
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      // Opening a pipe would wait for ever. A broken link stays, to be named as unreadable.
      if (std::error_code unknown; entry.is_other(unknown) || entry.is_directory(unknown)) continue;
      const std::string name = entry.path().filename();
      const FileName file{number_after<std::int64_t>("step_", name), part};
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

Shelf::Shelf(std::string root, Transport& transport, std::vector<std::string>& warnings)
    : root_(std::move(root)), transport_(transport) {
  while (root_.size() > 1 && root_.ends_with('/')) root_.pop_back();
  together(transport_, [&] {
    if (transport_.rank() == 0) lock(warnings);
  });
  const Listing before(root_);
  survey(before);
  std::set<std::int64_t> committed;
  for (const auto& [name, readers] : readers_) {
    if (name.part != shared_part) committed.insert(name.step);
  }
  // No file gets its name before all are staged, so one that has it vouches for the rest.
  for (const FileName& name : before.staged) {
    std::error_code done_by_another;
    if (committed.contains(name.step) && !readers_.contains(name))
      fs::rename(name.staged_in(root_), name.path_in(root_), done_by_another);
    litter_.push_back(name.staged_in(root_));
  }
  for (const int part : before.folders) litter_.push_back(scratch_folder(part));
  if (transport_.rank() == 0) litter_.push_back(scratch_folder(shared_part));
  detail::gather(transport_, 0);
  survey(Listing(root_));
  for (const FileName& name : before.histories) {
    if (!readers_.contains(name)) litter_.push_back(history_path(name.path_in(root_)));
  }
}

std::string Shelf::scratch_folder(int part) const {
  return FileName{0, part}.folder_in(root_) + "/.writing";
}

void Shelf::lock(std::vector<std::string>& warnings) {
  try {
    fs::create_directories(root_);
    lock_.emplace(root_ + "/.lock", O_RDWR | O_CREAT);
  } catch (const std::system_error& error) {
    detail::refuse("cannot use ", root_, " for checkpoints: ", error.code().message());
  }
  // The ranks of a job that was just killed take a moment to end.
  constexpr int tries = 60;
  for (int tried = 0; tried < tries; ++tried) {
    const Descriptor::Locking outcome = lock_->try_lock();
    if (outcome == Descriptor::Locking::unsupported)
      warnings.push_back(
          root_ +
          " cannot be locked on this file system, so a second job there is noticed only at a save");
    if (outcome != Descriptor::Locking::busy) {
      last_token_ = lock_->read_all();
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  detail::refuse(root_, " is in use by another job, which holds ", root_, "/.lock");
}

/// Each save leaves a new token in the lock's file. That exposes a second job which the lock has
/// not kept out, as under Lustre's `localflock` or after the file was deleted.
void Shelf::mark_save(const std::string& token) {
  fs::create_directories(root_);
  const Descriptor file(root_ + "/.lock", O_RDWR | O_CREAT);  // Anew, or NFS answers from a cache.
  if (const std::string found = file.read_all(); !found.empty() && found != last_token_)
    throw std::runtime_error("another job has saved there meanwhile; give each its own folder");
  file.write_at_start(token);
  last_token_ = file.read_all();
}

/// A new file is no more readable than the one that it replaces, or than the newest checkpoint.
unsigned Shelf::mode_for(FileName name) const {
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

void Shelf::survey(const Listing& mine) {
  Letter letter;
  letter.add(std::ssize(mine.folders));
  for (const int part : mine.folders) letter.add(part);
  for (const FileName& name : mine.files)
    letter.add(name.step, name.part, access(name.path_in(root_).c_str(), R_OK) == 0 ? 1 : 0);
  readers_.clear();
  int rank = 0;
  for (Letter& theirs : letter.gather(transport_)) {
    for (std::int64_t left = theirs.number(); left > 0; --left)
      folders_.insert(static_cast<int>(theirs.number()));
    while (!theirs.empty()) {
      std::vector<int>& readers = readers_[{theirs.number(), static_cast<int>(theirs.number())}];
      if (theirs.number() == 1) readers.push_back(rank);
    }
    ++rank;
  }
}

std::vector<Candidate> Shelf::candidates() const {
  std::vector<Candidate> all;
  for (const auto& [name, readers] : readers_) {
    const bool joins =
        !all.empty() && all.back().step == name.step && !all.back().readers.contains(shared_part);
    if (!joins) all.push_back({name.step, {}});
    all.back().readers[name.part] = readers;
  }
  std::ranges::reverse(all);
  return all;
}

std::string Shelf::begin(FileName name) {
  const std::string token = detail::concat(std::hex, std::setfill('0'), std::setw(8),
                                           detail::gather(transport_, std::random_device()())[0]);
  together(transport_, [&] {
    if (transport_.rank() == 0) mark_save(token);
  });
  together(transport_, [&] { std::ranges::for_each(std::exchange(litter_, {}), remove_quietly); });
  const std::string scratch = scratch_folder(name.part);
  std::string path = detail::concat(scratch, '/', token, ".tmp");
  together(transport_, [&] {
    if (!writes(name.part)) return;
    fs::create_directories(scratch);
    const Descriptor created(path, O_WRONLY | O_CREAT | O_EXCL, mode_for(name));
    Descriptor(root_, O_RDONLY | O_DIRECTORY).sync();
  });
  return path;
}

void Shelf::commit(const std::string& written, FileName name) {
  const bool shared = name.part == shared_part;
  if (!shared) together(transport_, [&] { rename_for_good(written, name.staged_in(root_)); });
  together(transport_, [&] {
    if (writes(name.part))
      rename_for_good(shared ? written : name.staged_in(root_), name.path_in(root_));
  });
  clear_scratch(name.part);
  // A damaged checkpoint of this step may have had another layout, or more ranks.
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

void Shelf::clear_scratch(int part) const {
  if (writes(part)) remove_quietly(scratch_folder(part));
}

void Shelf::prune(std::int64_t first_kept) {
  remove_files([&](const FileName& name) { return name.step < first_kept; });
}

void Shelf::remove_files(const std::function<bool(const FileName&)>& goes) {
  std::erase_if(readers_, [&](const auto& file) {
    const auto& [name, readers] = file;
    if (goes(name) && !readers.empty() && readers[0] == transport_.rank()) {
      unlink(name.path_in(root_).c_str());
      unlink(history_path(name.path_in(root_)).c_str());
    }
    return goes(name);
  });
}

}  // namespace fusedstep::checkpoint
