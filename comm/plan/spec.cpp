#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <span>

#include <fusedstep/comm/plan/spec.hpp>
#include <fusedstep/comm/workers.hpp>
#include <fusedstep/kernels/codec/codec_info.hpp>
#include <fusedstep/kernels/codec/stages.hpp>
#include <fusedstep/kernels/core/checksum.hpp>
#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/reduce/tree_sum.hpp>

namespace fusedstep::detail {
namespace {

static_assert(max_workers <= max_tree_leaves);

using Numbers = std::vector<std::int64_t>;

/// Says what must agree on a setting.
enum class Scope : std::uint8_t {
  ranks,     ///< All ranks must have the same.
  residuals  ///< Saved residuals must have the same, too.
};

/// One setting as text. For a list, the text is a checksum, and the entries are kept so that an
/// error can name the first that differs.
struct Setting {
  const char* name;
  Scope scope;
  std::string text;
  Numbers list = {};
};

std::uint64_t checksum_of(std::span<const std::int64_t> numbers) {
  Checksum sum;
  sum.add(std::as_bytes(numbers));
  return sum.value();
}

template <class Number>
Setting list_setting(const char* name, Scope scope, const std::vector<Number>& list) {
  const Numbers numbers(list.begin(), list.end());
  return {name, scope,
          concat(list.size(), " of them, with checksum ", std::hex, checksum_of(numbers)), numbers};
}

/// Lists one member of each tensor's descriptor.
Setting member_setting(const char* name, const ParameterList& parameters,
                       std::int64_t ParameterInfo::* member) {
  Numbers numbers(parameters.size());
  std::ranges::transform(parameters.infos(), numbers.begin(), member);
  return list_setting(name, Scope::ranks, numbers);
}

Setting names_and_shapes(const ParameterList& parameters) {
  Checksum sum;
  for (const ParameterInfo& info : parameters.infos()) {
    sum.add(std::as_bytes(std::span(info.name.c_str(), info.name.size() + 1)));
    sum.add(std::as_bytes(std::span(info.shape)));
  }
  return {"the parameters' names and shapes", Scope::ranks,
          concat("checksum ", std::hex, sum.value())};
}

/// Returns the same collective over whole parameters, in the order of their indices.
ExchangeSpec with_slices_joined(const ExchangeSpec& spec) {
  std::map<std::int64_t, std::size_t> position_by_index;
  for (std::size_t i = 0; i < spec.parameters.size(); ++i)
    position_by_index.emplace(spec.parameters[i].index, i);
  Numbers sizes;
  sizes.reserve(position_by_index.size());
  AllReduceOptions options = spec.options;
  options.columns.clear();
  for (const auto& [index, position] : position_by_index) {
    sizes.push_back(spec.parameters[position].whole_size());
    if (!spec.options.columns.empty()) options.columns.push_back(spec.options.columns[position]);
  }
  return {.operation = spec.operation, .parameters = sizes, .options = options};
}

/// Lists all settings. The text of those in `Scope::residuals` is part of the saved format.
std::vector<Setting> settings_of(const ExchangeSpec& spec) {
  constexpr const char* operations[] = {"all-reduce", "reduce-scatter", "all-gather", "broadcast"};
  const auto on_off = [](bool on) { return on ? "on" : "off"; };
  const AllReduceOptions& options = spec.options;
  const Encoding& encoding = options.encoding;
  return {{"the operation", Scope::residuals, operations[static_cast<int>(spec.operation)]},
          list_setting("the tensor sizes", Scope::residuals, spec.sizes),
          member_setting("the parameters' indices", spec.parameters, &ParameterInfo::index),
          member_setting("the slices' offsets", spec.parameters, &ParameterInfo::offset),
          names_and_shapes(spec.parameters),
          {"the type", Scope::residuals, std::string(to_string(compute_type(options.type)))},
          {"the tensors' type", Scope::ranks, std::string(to_string(options.type))},
          {"the codec", Scope::residuals, options.codec},
          {"the reduction", Scope::residuals, options.reduction == Reduction::sum ? "sum" : "mean"},
          list_setting("the groups", Scope::residuals, options.groups),
          {"the workers", Scope::residuals, concat(options.workers)},
          {"the residuals", Scope::residuals, on_off(options.residuals)},
          {"the block", Scope::residuals, concat(encoding.block)},
          list_setting("the columns", Scope::residuals, options.columns),
          {"the sign mode", Scope::residuals,
           encoding.sign_mode == SignMode::means ? "means" : "deviation"},
          {"the rounding", Scope::residuals,
           encoding.rounding == Rounding::nearest ? "nearest" : "stochastic"},
          {"the seed", Scope::residuals, concat(encoding.seed)},
          {"exact_below", Scope::residuals, concat(encoding.exact_below)},
          {"the guard", Scope::ranks, on_off(options.guard)},
          {"bucket_bytes", Scope::ranks, concat(options.bucket_bytes)},
          list_setting("bucket_splits", Scope::ranks, options.bucket_splits),
          list_setting("the deal", Scope::ranks, options.deal),
          list_setting("the owners", Scope::ranks, spec.owners),
          {"the root", Scope::ranks, concat(spec.root)}};
}

template <class Value>
bool all_equal(const std::vector<Value>& values) {
  return std::ranges::count(values, values[0]) == std::ssize(values);
}

void require_same_list(Transport& transport, const char* name, const Numbers& mine) {
  const std::size_t same = first_difference(transport, name, mine);
  if (same < mine.size())
    require_same_text(transport, concat(name, ", at index ", same), concat(mine[same]));
}

std::int64_t workers_in(const std::vector<int>& groups) {
  return std::accumulate(groups.begin(), groups.end(), std::int64_t{0});
}

void require_valid_deal(const AllReduceOptions& options, int ranks) {
  const std::vector<int>& deal = options.deal;
  if (deal.empty()) return;
  if (std::ssize(deal) != ranks)
    refuse("the deal has ", deal.size(), " counts for ", ranks, " ranks");
  if (std::ranges::min(deal) < 0)
    refuse("the deal gives a rank ", std::ranges::min(deal), " workers");
  if (workers_in(deal) != options.workers)
    refuse("the deal holds ", workers_in(deal), " workers, but there are ", options.workers);
}

void require_valid_workers(const AllReduceOptions& options) {
  for (const int size : options.groups) {
    if (size < 1) refuse("a group has ", size, " workers; it must have at least 1");
  }
  if (options.workers < 1 || options.workers > max_workers) {
    refuse("workers is ", options.workers, "; it must be from 1 to ", max_workers);
  }
  if (!options.groups.empty() && workers_in(options.groups) != options.workers) {
    refuse("the groups hold ", workers_in(options.groups), " workers, but there are ",
           options.workers);
  }
}

}  // namespace

bool splits_at_tensors(const ExchangeSpec& spec) {
  if (!spec.all_on_host || !spec.options.groups.empty() || find_codec(spec.options.codec).lossy)
    return false;
  // With one tensor for each owner, splitting adds no message. In an all-reduce it always does,
  // since the call's header can no longer ride on the values.
  const bool one_for_each_owner =
      spec.has_owners() &&
      std::ranges::adjacent_find(spec.owners, std::greater_equal()) == spec.owners.end();
  if (one_for_each_owner || (spec.operation == Operation::broadcast && spec.sizes.size() == 1))
    return true;
  constexpr std::int64_t min_mean_bytes = 32 << 10;
  return byte_size(spec.options.type, std::reduce(spec.sizes.begin(), spec.sizes.end())) >=
         min_mean_bytes * std::ssize(spec.sizes);
}

AllReduceOptions to_all_reduce_options(const CopyOptions& options) {
  return {.codec = options.codec,
          .workers = 1,
          .bucket_bytes = options.bucket_bytes,
          .type = options.type,
          .encoding = options.encoding,
          .residuals = options.residuals,
          .columns = options.columns};
}

AllReduceOptions uncompressed(AllReduceOptions options) {
  options.codec = "exact";
  options.encoding = {};
  options.columns.clear();
  return options;
}

DataType wire_type(const AllReduceOptions& options) {
  return options.groups.empty() ? options.type : compute_type(options.type);
}

ExchangeSpec with_defaults(ExchangeSpec spec, int ranks) {
  AllReduceOptions& options = spec.options;
  if (options.workers == 0) {
    const std::vector<int>& counts = options.groups.empty() ? options.deal : options.groups;
    options.workers = counts.empty()
                          ? ranks
                          : static_cast<int>(std::min<std::int64_t>(workers_in(counts), INT32_MAX));
  }
  for (const CodecInfo& codec : codec_table()) {
    if (codec.name == options.codec && codec.block == options.encoding.block)
      options.encoding.block = 0;
  }
  if (spec.has_owners() && spec.owners.empty()) {
    for (std::size_t i = 0; i < spec.sizes.size(); ++i)
      spec.owners.push_back(static_cast<int>(i % ranks));
  }
  return spec;
}

void require_valid(const ExchangeSpec& spec, int ranks) {
  const AllReduceOptions& options = spec.options;
  require_valid_workers(options);
  require_valid_deal(options, ranks);
  if (options.bucket_bytes < 0) refuse("bucket_bytes is ", options.bucket_bytes, ", below 0");
  std::int64_t before = -1;
  for (const std::int64_t split : options.bucket_splits) {
    if (spec.has_owners())
      refuse(
          "a reduce-scatter takes no bucket_splits: its buckets hold a part of each owner's "
          "tensors");
    if (split < 0 || split >= std::ssize(spec.sizes)) {
      refuse("the bucket split ", split, " is not one of the ", spec.sizes.size(),
             " tensors, counted from 0");
    }
    if (split <= before) refuse("bucket splits must rise, but ", split, " follows ", before);
    before = split;
  }
  if (spec.has_owners() && spec.owners.size() != spec.sizes.size()) {
    refuse("there are ", spec.owners.size(), " owners for ", spec.sizes.size(), " tensors");
  }
  const auto require_rank = [&](int rank, const char* role) {
    if (rank < 0 || rank >= ranks)
      refuse(role, " is ", rank, "; it must be a rank from 0 to ", ranks - 1);
  };
  for (const int owner : spec.owners) require_rank(owner, "an owner");
  require_rank(spec.root, "the root");
}

void require_same(Transport& transport, const ExchangeSpec& spec) {
  const std::vector<Setting> settings = settings_of(spec);
  // Ranks nearly always agree, which one checksum shows. Only a difference is traced setting by
  // setting.
  Checksum whole;
  for (const Setting& setting : settings)
    whole.add(std::as_bytes(std::span(std::string_view(setting.text + '\n'))));
  if (all_equal(gather(transport, whole.value()))) return;
  for (const Setting& setting : settings) {
    require_same_list(transport, setting.name, setting.list);
    require_same_text(transport, setting.name, setting.text);
  }
}

std::string residual_settings(const ExchangeSpec& spec) {
  std::string lines;
  for (const Setting& setting : settings_of(with_slices_joined(spec))) {
    if (setting.scope == Scope::residuals) lines += concat(setting.name, ": ", setting.text, '\n');
  }
  return lines;
}

}  // namespace fusedstep::detail
