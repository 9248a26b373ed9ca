#include <algorithm>
#include <cstdint>
#include <vector>

#include <fusedstep/kernels/core/error.hpp>

namespace fusedstep::detail {
namespace {

/// Counts the letters to insert, delete, change or swap with the next, to turn `left` into `right`.
std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector edits(left.size() + 1, std::vector<std::size_t>(right.size() + 1));
  for (std::size_t i = 0; i <= left.size(); ++i) {
    for (std::size_t j = 0; j <= right.size(); ++j) {
      std::size_t& least = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                        edits[i - 1][j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string suggestion(std::string_view name, std::string_view names) {
  constexpr std::size_t longest = 64;
  std::string_view nearest;
  std::size_t least = SIZE_MAX;
  while (!names.empty() && name.size() <= longest) {
    const std::string_view one = names.substr(0, names.find(", "));
    names.remove_prefix(std::min(one.size() + 2, names.size()));
    const std::size_t edits = edit_distance(name, one);
    const bool starts_alike =
        std::min(name.size(), one.size()) >= 3 && (one.starts_with(name) || name.starts_with(one));
    if (edits < least && (starts_alike || 3 * edits <= std::max(name.size(), one.size()))) {
      least = edits;
      nearest = one;
    }
  }
  return nearest.empty() ? "" : concat("; did you mean '", nearest, "'?");
}

void refuse_unknown(std::string_view kind, std::string_view name, std::string_view names) {
  refuse("unknown ", kind, " '", name.substr(0, 200), "'; choose from ", names,
         suggestion(name, names));
}

}  // namespace fusedstep::detail
