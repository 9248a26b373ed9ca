#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What `accept` has measured of a fleet, before anything is judged.
namespace fusedstep::results {

/// From the best to the worst.
enum class Health : std::uint8_t { fine, slow, silent, wrong };

std::string_view to_string(Health health);

struct FigureKind {
  std::string_view name, unit, words;
  bool of_links;

  /// A time is better if lower, and is not held against the median.
  bool is_time() const { return unit == "s"; }
};

inline constexpr auto figure_kinds =
    std::to_array<FigureKind>({{"memory_bandwidth", "B/s", "memory", false},
                               {"adamw_bandwidth", "B/s", "AdamW", false},
                               {"limit_share", "1", "AdamW's share of the limit", false},
                               {"int8_bandwidth", "B/s", "8-bit AdamW", false},
                               {"bandwidth", "B/s", "bandwidth", true},
                               {"gpu_bandwidth", "B/s", "the GPUs' all-reduce", true},
                               {"latency", "s", "latency", true}});

/// By the names of `figure_kinds`, and "time" for one operation.
using Figures = std::map<std::string, double, std::less<>>;

bool is_time(std::string_view figure);

/// One look at a socket, a GPU or a link. It is never `slow` by itself.
struct Probed {
  Health health = Health::fine;
  std::string reason = {};
  Figures figures = {};
  std::string digest = {};
  std::int64_t checks = 0;  ///< Results that were compared.
};

/// All looks at one of them. A soak has several passes, and a suspect several looks in a pass.
class Record {
 public:
  void add(const Probed& probed, int pass);

  /// The median over passes of each one's best, since noise only ever slows.
  std::optional<double> best(std::string_view figure) const;
  /// The same of each one's first, which was taken along with the rest of the fleet.
  std::optional<double> first(std::string_view figure) const;
  int looks_in(int pass) const;

  std::string wrong;    ///< The first wrong result. No later one makes up for it.
  std::string silence;  ///< The latest failure to answer. No later answer makes up for it.
  int failures = 0;
  std::string digest;
  std::int64_t checks = 0;

 private:
  struct Pass {
    Figures first, best;
    int looks = 0;
  };

  std::optional<double> over_passes(Figures Pass::* which, std::string_view figure) const;

  std::map<int, Pass> passes_;
};

struct UnitRecord {
  std::string kind;      ///< "socket" or "gpu".
  std::string hardware;  ///< Units are compared only with their like.
  Record record = {};
};

struct HostRecord {
  std::string name;
  std::string silence = {};                      ///< Why it stopped answering, if it has.
  std::map<std::string, UnitRecord> units = {};  ///< By a name such as "socket0".

  int count(std::string_view kind) const;
};

/// Places in `Ledger::hosts`, the lower first.
using HostPair = std::pair<int, int>;

struct LinkRecord {
  std::optional<int> round;  ///< Unset if the pair met only to look into a suspect.
  Record record = {};
};

struct Ledger {
  std::vector<HostRecord> hosts;
  std::map<HostPair, LinkRecord> links = {};
  int passes = 0, rounds = 0;
};

}  // namespace fusedstep::results
