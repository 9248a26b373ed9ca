#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include <fusedstep/suite/checkpoint/checksum.hpp>
#include <fusedstep/suite/checkpoint/disk.hpp>
#include <fusedstep/suite/checkpoint/file.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/letter.hpp>
#include <fusedstep/suite/checkpoint/together.hpp>
#include <fusedstep/suite/checkpoint/writer.hpp>

namespace fusedstep::checkpoint {
namespace {

/// Long enough for a parallel file system's stripes, and far below MPI's limit of 2 GiB.
constexpr std::int64_t write_bytes = 16 << 20;

/// A rank's even share of whole arrays, cut at blocks.
std::vector<Piece> share_of(const std::vector<Piece>& arrays, int rank, int ranks) {
  std::int64_t total = 0;
  for (const Piece& array : arrays) total += array.bytes;
  const std::int64_t each = total / ranks + 1;
  std::vector<Piece> share;
  std::int64_t before = 0;
  for (const Piece& array : arrays) {
    const auto cut = [&](int at) {
      const std::int64_t within = std::max<std::int64_t>(at * each - before, 0);
      return within >= array.bytes ? array.bytes : within - within % State::block_bytes;
    };
    if (cut(rank + 1) > cut(rank))
      share.push_back(array.part({cut(rank), cut(rank + 1) - cut(rank)}));
    before += array.bytes;
  }
  return share;
}

/// The arrays of which this rank has some, each with the checksum of its pieces.
std::map<std::string, Entry> entries_of(State& state, const std::vector<Piece>& pieces) {
  std::map<std::string, Entry> entries;
  for (const Piece& piece : pieces) {
    Entry& entry = entries.emplace(piece.path, Entry{state.forms.at(piece.path)}).first->second;
    state.copy_out(piece, write_bytes, [&](std::span<const std::byte> bytes, std::int64_t offset) {
      entry.checksum += checksum_of(bytes, offset);
    });
  }
  return entries;
}

/// Collective. Those of a shared file.
std::map<std::string, Entry> joined_entries(Transport& transport, const State& state,
                                            const std::map<std::string, Entry>& mine) {
  Letter letter;
  for (const auto& [path, entry] : mine)
    letter.add(path, static_cast<int>(entry.form.element), entry.form.shape[0], entry.checksum);
  std::map<std::string, Entry> all;
  for (const Piece& array : state.common) all[array.path] = {state.forms.at(array.path)};
  for (Letter& theirs : letter.gather(transport)) {
    while (!theirs.empty() && transport.rank() == 0) {
      const std::string path = theirs.text();
      const Form flat{static_cast<Element>(theirs.number()), {theirs.number()}};
      all.emplace(path, Entry{flat}).first->second.checksum += theirs.number();
    }
  }
  return all;
}

/// Collective. Has a rank's own file hold its residuals end to end, and moves the pieces there.
void pack(Transport& transport, Header& header, std::vector<Piece>& pieces) {
  std::vector<Extent> layout;
  for (Piece& piece : pieces) {
    if (!is_residual(piece.path)) continue;
    Entry& entry = header.entries.at(piece.path);
    if (entry.runs.empty()) entry.form.shape = {0};
    layout.push_back(entry.runs.emplace_back(Extent{piece.offset, piece.bytes}));
    piece.offset = entry.form.bytes();
    entry.form.shape[0] += piece.bytes / width_of(entry.form.element);
  }
  std::uint64_t mine = checksum_of(std::as_bytes(std::span(layout)), 0);
  for (const auto& [path, entry] : header.entries) mine += entry.checksum;
  header.part = transport.rank();
  header.parts = transport.size();
  const std::vector<std::uint64_t> all = detail::gather(transport, mine);
  header.set = checksum_of(std::as_bytes(std::span(all)), 0);
}

/// HDF5 does not recover from a full disk, so room is made sure of before each of its writes.
void prepare_file(const std::string& path, const Header& header) {
  std::int64_t records = 16 << 10;
  std::int64_t values = 0;
  for (const Settings* texts : {&header.settings, &header.notes}) {
    for (const auto& [name, text] : *texts) records += std::ssize(name) + std::ssize(text) + 100;
  }
  for (const auto& [name, entry] : header.entries) {
    records += 600 + 2 * std::ssize(name) + 16 * std::ssize(entry.runs);
    values += entry.form.bytes();
  }
  const Descriptor file(path, O_RDWR | O_CREAT);
  file.require_room(records + values);
  file.reserve(records + 4096 * std::min(std::ssize(header.entries), values / 4096));
  lay_out_file(path, header);
  file.reserve(static_cast<std::int64_t>(std::filesystem::file_size(path)));
  file.sync();
}

/// `own` is the same file, opened before, so that it hears of any write that fails.
void write_pieces(State& state, const std::vector<Piece>& pieces, const std::string& path,
                  const Descriptor& own, const Transport* others) {
  File file(path, File::Access::write, others);
  for (const Piece& piece : pieces) {
    state.copy_out(piece, write_bytes, [&](std::span<const std::byte> bytes, std::int64_t offset) {
      file.write(piece.path, offset, bytes);
      if (bytes.size() >= State::block_bytes) own.start_writing_back();
    });
  }
  file.close();
  own.sync();
}

}  // namespace

std::uint64_t write_checkpoint(Transport& transport, State& state, Header header,
                               const std::string& path, const FolderOptions& options) {
  std::vector<Piece> pieces =
      options.per_rank ? state.common : share_of(state.common, transport.rank(), transport.size());
  pieces.insert(pieces.end(), state.own.begin(), state.own.end());
  header.settings = state.settings;
  header.progress = state.progress;
  together(transport, [&] { header.entries = entries_of(state, pieces); });
  if (options.per_rank) {
    pack(transport, header, pieces);
    together(transport, [&] {
      prepare_file(path, header);
      write_pieces(state, pieces, path, Descriptor(path, O_RDWR), nullptr);
    });
    return fingerprint_of(header);
  }

  header.entries = joined_entries(transport, state, header.entries);
  together(transport, [&] {
    if (transport.rank() == 0) prepare_file(path, header);
  });
  std::optional<Descriptor> own;  // No rank may fail on it while the others are in HDF5's open.
  together(transport, [&] {
    if (access(path.c_str(), W_OK) != 0)
      throw std::runtime_error(
          "it is not on a file system that all ranks share; use a folder for each rank");
    own.emplace(path, O_RDWR);
  });
  if (options.parallel && can_write_together(transport)) {
    together(transport, [&] { write_pieces(state, pieces, path, *own, &transport); });
    return fingerprint_of(header);
  }
  for (int turn = 0; turn < transport.size(); ++turn) {
    together(transport, [&] {
      if (turn == transport.rank()) write_pieces(state, pieces, path, *own, nullptr);
    });
  }
  return fingerprint_of(header);
}

}  // namespace fusedstep::checkpoint
