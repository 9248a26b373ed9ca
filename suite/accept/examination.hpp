#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fusedstep/results/json.hpp>
#include <fusedstep/suite/accept/schedule.hpp>

// What `accept` does in which order, however it reaches the hosts.
namespace fusedstep::suite {

struct UnitProbed {
  std::string name, kind;
  results::Probed probed;
  boost::json::object context = {};  ///< Empty if it did not answer.
};

struct HostProbed {
  std::string silence = {};  ///< Why it gave no answer, if so.
  std::vector<UnitProbed> units = {};
};

/// Reaches the hosts. Each call works on all that it is given at once, ends in bounded time, and
/// leaves out what a stop has cut short. `seconds` is how long to go on checking results.
class Prober {
 public:
  Prober() = default;
  Prober(const Prober&) = delete;
  Prober& operator=(const Prober&) = delete;
  virtual ~Prober() = default;

  virtual std::map<int, HostProbed> check(const std::vector<int>& hosts, double seconds) = 0;
  virtual std::map<results::HostPair, results::Probed> exchange(const Round& round,
                                                                double seconds) = 0;
  /// Those that do not answer, each with the reason.
  virtual std::map<int, std::string> call_roll(const std::vector<int>& hosts) = 0;
  virtual bool was_stopped() const = 0;
};

struct ExaminationOptions {
  results::Standards standards = {};
  std::optional<int> rounds = {};
  double duration = 0;
  /// Is told of each step as it begins.
  std::function<void(const std::string&)> announce = [](const std::string& /*step*/) {};
  /// Is called when the ledger has grown.
  std::function<void()> keep = [] {};
};

class Examination {
 public:
  Examination(const std::vector<std::string>& hosts, ExaminationOptions options);

  /// Returns whether it came to its end.
  bool run(Prober& prober);

  const results::Ledger& ledger() const { return ledger_; }
  const results::FleetVerdict& verdict() const { return verdict_; }
  /// Of each unit that has answered, by host and name.
  const std::map<std::pair<int, std::string>, boost::json::object>& contexts() const {
    return contexts_;
  }

 private:
  void run_pass(Prober& prober, double seconds);
  void check_hosts(Prober& prober, const std::vector<int>& hosts, double seconds);
  void exchange(Prober& prober, Round round, std::optional<int> number, double seconds);
  void call_roll(Prober& prober, const std::vector<int>& hosts);
  std::vector<int> answering_hosts() const;
  void judge();

  ExaminationOptions options_;
  std::vector<Round> schedule_;
  results::Ledger ledger_;
  results::FleetVerdict verdict_;
  std::map<std::pair<int, std::string>, boost::json::object> contexts_;
};

}  // namespace fusedstep::suite
