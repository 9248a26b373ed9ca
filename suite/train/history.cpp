#include <array>
#include <utility>

#include <fusedstep/suite/train/history.hpp>

namespace fusedstep::suite {
namespace {

/// Returns the name and the address of each member of a `Totals`, which may be const.
template <class AnyTotals>
auto members_of(AnyTotals& totals) {
  return std::array{std::pair("steps", &totals.steps),
                    std::pair("samples", &totals.samples),
                    std::pair("skipped", &totals.skipped),
                    std::pair("seconds", &totals.seconds),
                    std::pair("compute", &totals.phases.compute),
                    std::pair("encode", &totals.phases.encode),
                    std::pair("wait", &totals.phases.wait),
                    std::pair("update", &totals.phases.update),
                    std::pair("wire_bytes", &totals.wire_bytes),
                    std::pair("encoded_bytes", &totals.encoded_bytes),
                    std::pair("overlapped_bytes", &totals.overlapped_bytes)};
}

}  // namespace

Totals Totals::operator+(const Totals& later) const {
  Totals sum = *this;
  const auto targets = members_of(sum);
  const auto added = members_of(later);
  for (std::size_t i = 0; i < targets.size(); ++i) *targets[i].second += *added[i].second;
  return sum;
}

boost::json::object TrainingHistory::to_json() const {
  boost::json::object sums;
  for (const auto& [name, value] : members_of(totals)) sums[name] = *value;
  return {{"launches", launches},
          {"totals", std::move(sums)},
          {"futile_steps", consecutive_skips},
          {"curves", curves.to_json()}};
}

void TrainingHistory::restore(const results::Node& stored) {
  launches = stored.at("launches").list();
  const results::Node sums = stored.at("totals");
  for (const auto& [name, value] : members_of(totals)) {
    const bool is_optional = value == &totals.overlapped_bytes;
    if (!is_optional || sums.find(name)) *value = sums.at(name).number();
  }
  consecutive_skips = stored.at("futile_steps").count();
  curves.restore(stored.at("curves"));
}

void add_metrics(const Totals& totals, std::int64_t model_values, results::CaseResult& result) {
  const auto add = [&](const char* name, double value, const char* unit) {
    result.metrics[name] = {value, unit, "lower"};
  };
  add("skipped_steps", totals.skipped, "1");
  add("total_time", totals.seconds, "s");
  result.metrics["samples_per_second"] = {totals.samples / totals.seconds, "1/s", "higher"};
  add("compute_time", totals.phases.compute / totals.steps, "s");
  add("encode_time", totals.phases.encode / totals.steps, "s");
  add("wait_time", totals.phases.wait / totals.steps, "s");
  add("update_time", totals.phases.update / totals.steps, "s");
  add("wire_bytes", totals.wire_bytes, "B");
  add("encoded_bytes", totals.encoded_bytes, "B");
  const auto exact_bytes = static_cast<double>(byte_size(DataType::f32, model_values));
  add("bytes_share", totals.encoded_bytes / (exact_bytes * totals.steps), "1");
  const double overlap_share =
      totals.encoded_bytes > 0 ? totals.overlapped_bytes / totals.encoded_bytes : 0;
  result.metrics["overlap_share"] = {overlap_share, "1", "higher"};
}

}  // namespace fusedstep::suite
