#include <algorithm>
#include <filesystem>

#include <unistd.h>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/suite/checkpoint/directory.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/history_file.hpp>

namespace fusedstep::checkpoint {

Inspection inspect(const std::string& path) {
  require_hdf5();
  if (access(path.c_str(), R_OK) != 0)
    detail::refuse("cannot read ", path, ": ", std::generic_category().message(errno));
  if (!std::filesystem::is_regular_file(path)) detail::refuse(path, " is not a file");
  return with_path(path, [&] {
    FileReader reader(path);
    const Header& header = reader.header();
    Inspection inspection{.found = {.step = header.step,
                                    .path = path,
                                    .settings = header.settings,
                                    .notes = header.notes},
                          .part = static_cast<int>(header.part),
                          .parts = static_cast<int>(header.parts),
                          .progress = header.progress,
                          .arrays = {},
                          .set = header.set};
    inspection.arrays.reserve(header.arrays.size());
    for (std::size_t row = 0; row < header.arrays.size(); ++row) {
      const ArraySpec spec = header.arrays.spec(row);
      inspection.arrays.push_back({.path = std::string(header.arrays.path(row)),
                                   .type = name_of(spec.type),
                                   .shape = {spec.shape.begin(), spec.shape.end()},
                                   .bytes = spec.bytes(),
                                   .whole = reader.checksum_holds(row)});
    }
    try {
      const auto damaged = std::ranges::find_if_not(inspection.arrays, &ArrayInfo::whole);
      if (damaged != inspection.arrays.end()) throw Damaged(checksum_mismatch(damaged->path));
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
