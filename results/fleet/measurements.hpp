#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The raw measurements of `accept`. A unit is one CPU socket or one GPU, a link is a pair of hosts,
// and a probe is one check of a unit or a link.
namespace fusedstep::results {

/// The state of a host, unit or link, ordered from the best to the worst. `silent` means that it
/// did not answer.
enum class Health : std::uint8_t { fine, slow, silent, wrong };

std::string_view to_string(Health health);

/// A metric that `accept` measures. `name` is its key in reports and floors, and `label` names it
/// in messages.
struct FleetMetric {
  std::string_view name, unit, label;
  bool is_for_links;  ///< Whether it is measured on links, rather than on units.

  /// Whether it is a time, for which lower is better. Times are not compared with the fleet's
  /// median.
  bool is_time() const { return unit == "s"; }
};

inline constexpr auto fleet_metrics =
    std::to_array<FleetMetric>({{"memory_bandwidth", "B/s", "memory", false},
                                {"adamw_bandwidth", "B/s", "AdamW", false},
                                {"limit_share", "1", "AdamW's share of the limit", false},
                                {"int8_bandwidth", "B/s", "8-bit AdamW", false},
                                {"bandwidth", "B/s", "bandwidth", true},
                                {"gpu_bandwidth", "B/s", "the GPUs' all-reduce", true},
                                {"latency", "s", "latency", true}});

/// Measured values, under the names in `fleet_metrics`. "time" is the time of one operation.
using MetricValues = std::map<std::string, double, std::less<>>;

/// Whether the value with this name is a time.
bool is_time(std::string_view metric);

/// The result of one probe. Its health is never `slow`, since that takes a comparison with the
/// fleet.
struct ProbeResult {
  Health health = Health::fine;
  std::string reason = {};
  MetricValues metrics = {};
  std::string digest = {};
  std::int64_t checks = 0;  ///< How many results were compared.
};

/// All probes of one unit or link. A run with --duration has several passes over the fleet, and
/// whatever seems slow gets several attempts in a pass.
class ProbeHistory {
 public:
  void add(const ProbeResult& probe, int pass);

  /// Returns the median over the passes of each pass's best attempt. The best counts, since noise
  /// can only slow a probe down.
  std::optional<double> best(std::string_view metric) const;
  /// Returns the median over the passes of each pass's first attempt. The fleet's median uses
  /// these, since all hosts made them at the same time.
  std::optional<double> first(std::string_view metric) const;
  int attempts_in(int pass) const;

  /// Describes the first wrong result. Later correct results do not clear it.
  std::string wrong_reason;
  /// Describes the latest failure to answer. Later answers do not clear it.
  std::string silent_reason;
  int failures = 0;
  std::string digest;
  std::int64_t checks = 0;

 private:
  struct Pass {
    MetricValues first, best;
    int attempts = 0;
  };

  std::optional<double> over_passes(MetricValues Pass::* which, std::string_view metric) const;

  std::map<int, Pass> passes_;
};

struct UnitRecord {
  std::string kind;  ///< "socket" or "gpu".
  /// The CPU or GPU model. Only units of the same model are compared.
  std::string hardware;
  ProbeHistory history = {};
};

struct HostRecord {
  std::string name;
  std::string silent_reason = {};                ///< Why it stopped answering, if it has.
  std::map<std::string, UnitRecord> units = {};  ///< The keys are such as "socket0".

  /// Returns the number of its units of this kind.
  int count(std::string_view kind) const;
};

/// Two indices into `FleetMeasurements::hosts`, the lower first.
using HostPair = std::pair<int, int>;

struct LinkRecord {
  /// The scheduled round that tested this pair. It is unset if only a follow-up round did.
  std::optional<int> round;
  ProbeHistory history = {};
};

struct FleetMeasurements {
  std::vector<HostRecord> hosts;
  std::map<HostPair, LinkRecord> links = {};
  int passes = 0, rounds = 0;
};

}  // namespace fusedstep::results
