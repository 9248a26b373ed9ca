#include <fusedstep/kernels/optim/rules.hpp>
#include <fusedstep/kernels/optim/storage.hpp>
#include <fusedstep/suite/bench/update_config.hpp>

namespace fusedstep::suite {
namespace {

const detail::Storage& storage_of(const UpdateConfig& config) {
  return detail::storage_at(detail::find_storage(config.type, config.options.state));
}

/// Returns the size of an array of `type` as a fraction of one of fp32. An int8 array includes its
/// scales.
double relative_size(DataType type) {
  return static_cast<double>(byte_size(type, 1024)) /
         static_cast<double>(byte_size(DataType::f32, 1024));
}

}  // namespace

bool UpdateConfig::has_trust_ratio() const {
  return detail::variant_of(find_rule(rule), settings()).has_trust_ratio;
}

bool UpdateConfig::has_masters() const { return storage_of(*this).has_master(); }

std::size_t UpdateConfig::state_arrays() const {
  return state_names(find_rule(rule), settings()).size();
}

double update_arrays_needed(const UpdateConfig& config, bool has_means) {
  return relative_size(config.type) * (has_means && config.type == DataType::f32 ? 1 : 2) +
         static_cast<double>(config.state_arrays()) * relative_size(storage_of(config).state) +
         (config.has_masters() ? 1 : 0) + (config.copy ? relative_size(*config.copy) : 0);
}

}  // namespace fusedstep::suite
