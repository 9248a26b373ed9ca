#include <algorithm>
#include <utility>

#include <fusedstep/suite/checkpoint/bulk_read.hpp>
#include <fusedstep/suite/checkpoint/checksum.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/letter.hpp>
#include <fusedstep/suite/checkpoint/reader.hpp>
#include <fusedstep/suite/checkpoint/relay.hpp>
#include <fusedstep/suite/checkpoint/source.hpp>

namespace fusedstep::checkpoint {
namespace {

class Loader {
 public:
  /// One rank opens the first file, and tells the others what it says.
  Loader(Transport& transport, const Shelf& shelf, const Candidate& candidate, const State* state)
      : transport_(transport),
        shelf_(shelf),
        readers_(candidate.readers),
        found{candidate.step, "", {}, {}} {
    for (const auto& [part, readers] : readers_) {
      if (readers.empty()) throw Refusal("no rank may read " + path_of(part));
    }
    const auto& [first, readers] = *readers_.begin();
    found.path = path_of(first);
    Letter letter;
    together(transport_, [&] {
      if (transport_.rank() != readers_.begin()->second[0]) return;
      about(found.path, [&] {
        const Header header = Source(found.path).header;
        letter.add(header.parts, header.set, header.settings, header.notes,
                   state != nullptr ? state->admit(header) : Settings());
        try {
          letter.add(read_history(found.path, header), std::string());
        } catch (const Damaged& error) {
          letter.add(std::string(), std::string(error.what()));
        }
      });
    });
    letter = letter.gather(transport_)[readers[0]];
    parts_ = letter.number();
    set_ = letter.number();
    found.settings = letter.texts();
    found.notes = letter.texts();
    admitted_ = letter.texts();
    found.history = letter.text();
    history_damage_ = letter.text();
  }

  void load(State& state) {
    require_all_parts();
    about(found.path, [&] { state.expect(admitted_); });
    // What all ranks read from one file is checked as it passes, which saves reading it twice.
    const bool checks_in_passing =
        parts_ == 0 && std::ssize(readers_.begin()->second) == transport_.size();
    std::map<int, std::string> served;
    for (const auto& [part, readers] : readers_) {
      if (readers[std::max(part, 0) % readers.size()] == transport_.rank())
        served[part] = path_of(part);
    }
    together(transport_, [&] {
      if (checks_in_passing) return;
      for (const auto& [part, path] : served) about(path, [&, index = part] { check_file(index); });
    });

    std::vector<Piece> lacking = state.common;
    lacking.insert(lacking.end(), state.own.begin(), state.own.end());
    std::erase_if(lacking, [](const Piece& piece) { return piece.bytes == 0; });
    together(transport_, [&] { lacking = read_own_files(state, std::move(lacking)); });
    relay(transport_, state, lacking, served);
    if (checks_in_passing) compare_sums();
    about(found.path, [&] {
      // This comes last, since damage to the checkpoint itself can spoil the history's checksum
      // too.
      if (!history_damage_.empty()) throw Damaged(history_damage_);
      state.restore();
    });
  }

 private:
  std::string path_of(int part) const { return FileName{found.step, part}.path_in(shelf_.root()); }

  void require_all_parts() {
    if ((parts_ == 0) != readers_.contains(shared_part)) {
      throw Damaged(detail::concat(
          found.path, " is not where it was written",
          parts_ == 0 ? "" : ": it is one rank's part, so give the folder that holds ckpt_0"));
    }
    // Further ones are left from a job of more ranks.
    std::erase_if(readers_, [&](const auto& file) { return file.first >= parts_; });
    for (int part = 0; part < parts_; ++part) {
      if (shelf_.has_folder(part)) continue;
      throw Refusal(detail::concat("the checkpoint of step ", found.step, " was saved by ", parts_,
                                   " ranks, but no rank can read the folder ",
                                   FileName{0, part}.folder_in(shelf_.root())));
    }
    for (int part = 0; part < parts_; ++part) {
      if (!readers_.contains(part)) throw Damaged(path_of(part) + " is missing");
    }
  }

  void require_belonging(const Header& header, int part) const {
    if (header.step != found.step) throw Damaged(detail::concat("it holds step ", header.step));
    if (header.set != set_ || header.part != std::max(part, 0))
      throw Damaged("it was not written together with " + found.path);
  }

  void check_file(int part) const {
    Source source(path_of(part));
    require_belonging(source.header, part);
    for (const auto& [array, entry] : source.header.entries) {
      if (!source.is_whole(array)) throw Damaged("the checksum of " + array + " does not hold");
    }
  }

  /// Starts with this rank's own part, which is all that it needs if the ranks are as they were.
  std::vector<Piece> read_own_files(State& state, std::vector<Piece> lacking) {
    std::vector<int> parts;
    for (const auto& [part, readers] : readers_) {
      if (std::ranges::binary_search(readers, transport_.rank())) parts.push_back(part);
    }
    std::ranges::rotate(parts, std::ranges::lower_bound(parts, transport_.rank()));
    for (const int part : parts) {
      if (lacking.empty()) break;
      about(path_of(part), [&] {
        Source source(path_of(part));
        require_belonging(source.header, part);
        BulkRead bulk;
        lacking = read_from(source, state, lacking, bulk);
        bulk.run(state.executor(), path_of(part));
      });
    }
    return lacking;
  }

  /// Leaves to `bulk` what that can read. Returns what the file does not have.
  std::vector<Piece> read_from(Source& source, State& state, const std::vector<Piece>& wanted,
                               BulkRead& bulk) {
    std::vector<Piece> rest;
    for (const Piece& piece : wanted) {
      std::int64_t next = piece.offset;
      const auto skip_to = [&](std::int64_t offset) {
        if (offset > next) rest.push_back(piece.part({next, offset - next}));
      };
      for (const Match& match : source.find(piece.path, {piece.offset, piece.bytes})) {
        const Entry& entry = source.header.entries.at(piece.path);
        if (entry.form.element != state.forms.at(piece.path).element)
          throw Damaged(piece.path + " is of another type");
        skip_to(match.extent.offset);
        next = match.extent.offset + match.extent.bytes;
        Sums& sums = sums_.emplace(piece.path, Sums{entry.checksum}).first->second;
        const Piece part = piece.part(match.extent);
        if (const auto position = source.file.position_of(piece.path); position && piece.on_host) {
          bulk.add(*position + match.stored, std::span(part.data, part.bytes), part.offset,
                   sums.found);
          continue;
        }
        state.copy_in(part, [&](std::span<std::byte> bytes, std::int64_t offset) {
          source.file.read(piece.path, match.stored + offset - part.offset, bytes);
          sums.found += checksum_of(bytes, offset);
        });
      }
      skip_to(piece.offset + piece.bytes);
    }
    return rest;
  }

  /// Each residual has been read by one rank, and all else by every rank.
  void compare_sums() {
    Letter letter;
    for (auto& [array, sums] : sums_) {
      if (is_residual(array)) letter.add(array, std::exchange(sums.found, 0));
    }
    for (Letter& theirs : letter.gather(transport_)) {
      while (!theirs.empty()) {
        const auto mine = sums_.find(theirs.text());
        const std::int64_t sum = theirs.number();
        if (mine != sums_.end()) mine->second.found += sum;
      }
    }
    together(transport_, [&] {
      for (const auto& [array, sums] : sums_) {
        if (sums.found != sums.stored)
          throw Damaged(
              detail::concat(found.path, " is damaged: the checksum of ", array, " does not hold"));
      }
    });
  }

  struct Sums {
    std::uint64_t stored, found = 0;
  };

  Transport& transport_;
  const Shelf& shelf_;
  std::map<int, std::vector<int>> readers_;
  std::int64_t parts_ = 0;
  std::uint64_t set_ = 0;
  Settings admitted_;
  std::string history_damage_;
  std::map<std::string, Sums> sums_;

 public:
  Found found;
};

}  // namespace

Found peek_checkpoint(Transport& transport, const Shelf& shelf, const Candidate& candidate) {
  return Loader(transport, shelf, candidate, nullptr).found;
}

Found load_checkpoint(Transport& transport, const Shelf& shelf, const Candidate& candidate,
                      State& state) {
  Loader loader(transport, shelf, candidate, &state);
  loader.load(state);
  return loader.found;
}

}  // namespace fusedstep::checkpoint
