#include <algorithm>
#include <filesystem>

#include <unistd.h>

#include <fusedstep/suite/checkpoint/checksum.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>
#include <fusedstep/suite/checkpoint/shelf.hpp>
#include <fusedstep/suite/checkpoint/source.hpp>
#include <fusedstep/suite/checkpoint/state.hpp>

namespace fusedstep::checkpoint {

std::vector<Match> Source::find(const std::string& array, Extent wanted) const {
  const auto entry = header.entries.find(array);
  if (entry == header.entries.end()) return {};
  std::vector<Match> matches;
  std::int64_t stored = 0;
  for (const Extent& run : entry->second.held()) {
    const std::int64_t begin = std::max(run.offset, wanted.offset);
    const std::int64_t end = std::min(run.offset + run.bytes, wanted.offset + wanted.bytes);
    if (begin < end) matches.push_back({{begin, end - begin}, stored + begin - run.offset});
    stored += run.bytes;
  }
  return matches;
}

bool Source::is_whole(const std::string& array) {
  const Entry& entry = header.entries.at(array);
  std::vector<std::byte> block(std::min(State::block_bytes, entry.form.bytes()));
  std::uint64_t sum = 0;
  std::int64_t stored = 0;
  for (const Extent& run : entry.held()) {
    for (std::int64_t done = 0; done < run.bytes; done += State::block_bytes) {
      const std::span bytes(block.data(), std::min(State::block_bytes, run.bytes - done));
      file.read(array, stored + done, bytes);
      sum += checksum_of(bytes, run.offset + done);
    }
    stored += run.bytes;
  }
  return sum == entry.checksum;
}

Inspection inspect(const std::string& path) {
  require_hdf5();
  if (access(path.c_str(), R_OK) != 0)
    detail::refuse("cannot read ", path, ": ", std::generic_category().message(errno));
  if (!std::filesystem::is_regular_file(path)) detail::refuse(path, " is not a file");
  return about(path, [&] {
    Source source(path);
    const Header& header = source.header;
    Inspection inspection{{header.step, path, header.settings, header.notes},
                          static_cast<int>(header.part),
                          static_cast<int>(header.parts),
                          header.progress,
                          {},
                          header.set};
    for (const auto& [array, entry] : header.entries) {
      inspection.arrays.push_back({array, name_of(entry.form.element), entry.form.shape,
                                   entry.form.bytes(), source.is_whole(array)});
    }
    try {
      const auto damaged = std::ranges::find_if_not(inspection.arrays, &ArrayInfo::whole);
      if (damaged != inspection.arrays.end())
        throw Damaged("the checksum of " + damaged->path + " does not hold");
      require_valid_progress(header);
      inspection.found.history = read_history(path, header);
    } catch (const Damaged& error) {
      inspection.damage = error.what();
    }
    return inspection;
  });
}

std::vector<std::string> list_files(const std::string& folder) {
  std::vector<std::string> paths;
  for (const FileName& name : Listing(folder).files) paths.push_back(name.path_in(folder));
  return paths;
}

}  // namespace fusedstep::checkpoint
