#include <algorithm>
#include <filesystem>
#include <map>
#include <vector>

#include <fmt/format.h>

#include <fusedstep/results/bad_input.hpp>
#include <fusedstep/suite/text.hpp>
#include <fusedstep/suite/train/data_files.hpp>
#include <fusedstep/suite/train/idx.hpp>

namespace fusedstep::suite {
namespace {

namespace fs = std::filesystem;
using results::bad_input;

/// Returns the position in `DataFiles` of a file with this normalized name, or -1 if it has none.
int file_index_of(const std::string& name) {
  const auto last = [&](std::string_view word) { return name.rfind(word) + 1; };  // 0 for none
  if (name.starts_with('.')) return -1;
  const std::size_t test = std::max(last("t10k"), last("test"));
  if (test == last("train") || last("image") == last("label")) return -1;
  return (test > last("train") ? 2 : 0) + (last("label") > last("image") ? 1 : 0);
}

/// Returns a key that is equal for a file and its gzipped copy, and for "-idx3" and ".idx3".
std::string stem_of(std::string name) {
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  std::ranges::replace(name, '.', '_');
  return name;
}

std::vector<fs::path> files_at(const fs::path& place) {
  std::error_code error;
  const bool is_folder = fs::is_directory(place, error);
  if (fs::is_regular_file(place, error))
    bad_input("{} is a file; give the folder that has a data set's four", place.string());
  const fs::path folder = is_folder ? place : place.parent_path();
  const std::string start = is_folder ? "" : place.filename().string();
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, error)) {
    std::error_code unknown;
    const std::string name = entry.path().filename();
    if (name.starts_with(start) && !entry.is_directory(unknown)) files.push_back(folder / name);
  }
  if (error && error != std::errc::no_such_file_or_directory)
    bad_input("cannot read the folder {}: {}", folder.string(), error.message());
  if (files.empty() && !is_folder) {
    bad_input("there is no data at {}. {}", place.string(),
              place == default_data_folder
                  ? "Install Debian's dataset-fashion-mnist, or give --data FOLDER "
                    "or --data synthetic"
                  : "Give a folder of IDX files, or synthetic");
  }
  std::ranges::sort(files);
  return files;
}

/// Chooses one of the files whose names fit. If there are several, those that are not in IDX
/// format, such as checksums, are ignored.
std::string choose_among(std::map<std::string, std::string> by_stem, const std::string& what) {
  const std::string first = by_stem.begin()->second;
  if (by_stem.size() > 1)
    std::erase_if(by_stem, [](const auto& file) { return !looks_like_idx(file.second); });
  if (by_stem.size() > 1) {
    bad_input("both {} and {} could be the {}; give the folder with the start of one set's names",
              by_stem.begin()->second, by_stem.rbegin()->second, what);
  }
  return by_stem.empty() ? first : by_stem.begin()->second;
}

/// Returns the start of a file's name that names its data set, such as "emnist_digits_".
std::string data_set_prefix(const fs::path& file) {
  const std::string name = normalized_name(file.filename().string());
  std::size_t end = name.size();
  for (const char* word : {"train", "test", "t10k", "image", "label"})
    end = std::min(end, name.find(word));
  return name.substr(0, end);
}

}  // namespace

DataFiles find_data_files(const std::string& place) {
  constexpr std::array usual{"train-images-idx3-ubyte", "train-labels-idx1-ubyte",
                             "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"};
  std::array<std::map<std::string, std::string>, 4> found;
  for (const fs::path& file : files_at(place)) {
    const std::string name = normalized_name(file.filename().string());
    if (const int index = file_index_of(name); index >= 0)
      found[index].emplace(stem_of(name), file);
  }
  // torchvision keeps the files in a subfolder.
  if (std::error_code absent; found[0].empty() && fs::is_directory(fs::path(place) / "raw", absent))
    return find_data_files(fs::path(place) / "raw");
  DataFiles files;
  for (std::size_t index = 0; index < files.size(); ++index) {
    const std::string what =
        fmt::format("{} {}", index < 2 ? "training" : "test", index % 2 == 0 ? "images" : "labels");
    if (found[index].empty())
      bad_input("{} has no {}, such as {} or {}.gz", place, what, usual[index], usual[index]);
    files[index] = choose_among(found[index], what);
    if (data_set_prefix(files[index]) != data_set_prefix(files[0]))
      bad_input("by their names, {} and {} are of different data sets", files[0], files[index]);
  }
  return files;
}

}  // namespace fusedstep::suite
