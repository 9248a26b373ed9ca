#include <cstring>
#include <set>

#include <fmt/format.h>

#include <fusedstep/results/text_format.hpp>
#include <fusedstep/suite/checkpoint/file_reader.hpp>
#include <fusedstep/suite/checkpoint/scalars.hpp>
#include <fusedstep/suite/checkpoint/state_layout.hpp>
#include <fusedstep/suite/reproduce/state_comparison.hpp>

namespace fusedstep::suite {
namespace {

using checkpoint::ArrayIndex;
using checkpoint::Extent;
using checkpoint::Segment;

class StateComparison {
 public:
  StateComparison(const StateDict& state, const checkpoint::Run& run)
      : state_(state),
        layout_(state, run),
        segments_(layout_.segments()),
        compared_bytes_(segments_.size()) {}

  void compare_with(const std::string& path) {
    checkpoint::FileReader reader(path);
    const ArrayIndex& stored = reader.header().arrays;
    const std::vector<std::size_t> rows = stored.find_all(layout_.arrays());
    std::vector<bool> is_used(stored.size());
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      const Segment& segment = segments_[i];
      const std::size_t row = rows[segment.array];
      if (row == ArrayIndex::absent) continue;
      is_used[row] = true;
      if (segment.is_replicated && stored.spec(row) != layout_.arrays().spec(segment.array)) {
        differing_.emplace(stored.path(row));
        continue;
      }
      reader.for_each_range(row, segment.extent, [&](const checkpoint::StoredRange& range) {
        compared_bytes_[i] += range.extent.bytes;
        if (!has_same_bytes(reader, range, segment)) differing_.emplace(stored.path(row));
      });
    }
    // Residuals are the only arrays that another rank may hold instead.
    for (std::size_t row = 0; row < stored.size(); ++row) {
      if (!is_used[row] && !stored.path(row).starts_with("residuals/"))
        differing_.emplace(stored.path(row));
    }
    const checkpoint::Settings& counters = reader.header().progress;
    for (const auto& [name, text] : checkpoint::format_scalars(state_)) {
      if (!counters.contains(name) || counters.at(name) != text)
        differing_.insert("progress/" + name);
    }
  }

  /// Call it after all files.
  std::string describe(bool is_whole) {
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      const Segment& segment = segments_[i];
      if (compared_bytes_[i] < segment.extent.bytes && (is_whole || segment.is_replicated))
        differing_.emplace(layout_.arrays().path(segment.array));
    }
    if (differing_.empty()) return "";
    // In reverse order, the weights come first.
    return "the bits differ in " +
           results::join_truncated({differing_.rbegin(), differing_.rend()});
  }

 private:
  bool has_same_bytes(checkpoint::FileReader& reader, const checkpoint::StoredRange& range,
                      const Segment& segment) {
    bool same = true;
    checkpoint::for_each_block(range.extent, checkpoint::block_bytes, [&](Extent part) {
      const auto bytes = static_cast<std::size_t>(part.bytes);
      const std::byte* ours = segment.subrange(part).data;
      if (!segment.on_host) {
        downloaded_.resize(bytes);
        state_.executor.download(downloaded_.data(), ours, bytes);
        ours = downloaded_.data();
      }
      same = same && std::memcmp(ours, reader.read(range, part).data(), bytes) == 0;
    });
    return same;
  }

  const StateDict& state_;
  checkpoint::StateLayout layout_;
  std::vector<Segment> segments_;
  std::vector<std::int64_t> compared_bytes_;  ///< For each segment, how much the files had of it.
  std::set<std::string> differing_;           ///< The paths of arrays and counters.
  std::vector<std::byte> downloaded_;
};

}  // namespace

std::string state_difference(const StateDict& state, const checkpoint::Run& run,
                             const std::vector<std::string>& files, bool is_whole) {
  StateComparison comparison(state, run);
  for (const std::string& path : files)
    checkpoint::with_path(path, [&] { comparison.compare_with(path); });
  return comparison.describe(is_whole);
}

}  // namespace fusedstep::suite
