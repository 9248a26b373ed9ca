#include <algorithm>
#include <functional>
#include <utility>

#include <fusedstep/kernels/core/error.hpp>
#include <fusedstep/kernels/optim/written_arrays.hpp>

namespace fusedstep::detail {
namespace {

const char* role_name(std::size_t list) { return list == 0 ? "parameter" : "state of parameter"; }

}  // namespace

WrittenArrays::WrittenArrays(const Executor& executor, const std::vector<ParamGroup>& groups,
                             int states)
    : lists_(1 + states) {
  std::vector<Tensor> stateless;
  for (const ParamGroup& group : groups) {
    append(executor, 0, group.params, group.params);
    if (group.state.empty()) {
      stateless.insert(stateless.end(), group.params.begin(), group.params.end());
    } else if (std::ssize(group.state) != states) {
      refuse("a group has ", group.state.size(), " lists of state; the rule keeps ", states);
    }
  }
  for (int array = 0; array < states; ++array) {
    const Arena& arena = arenas_.emplace_back(executor, "fusedstep::state", sizes_of(stateless));
    auto ours = arena.tensors().begin();
    std::vector<Tensor>& list = lists_[1 + array];
    for (const ParamGroup& group : groups) {
      if (group.state.empty()) {
        list.insert(list.end(), ours, ours + std::ssize(group.params));
        ours += std::ssize(group.params);
      } else {
        append(executor, 1 + array, group.state[array], group.params);
      }
    }
  }
  require_disjoint();
}

void WrittenArrays::append(const Executor& executor, std::size_t list,
                           const std::vector<Tensor>& tensors, const std::vector<Tensor>& params) {
  if (tensors.size() != params.size()) {
    refuse("a list of state has ", tensors.size(), " tensors for ", params.size(), " parameters");
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Role role{role_name(list), lists_[list].size(), params[i].size(), params[i].order(),
                    true};
    require_fit(tensors[i], role);
    require_reach(executor, tensors[i], role);
    lists_[list].push_back(tensors[i]);
  }
}

void WrittenArrays::require_disjoint() const {
  using Place = std::pair<std::size_t, std::size_t>;
  std::vector<Place> places;
  for (std::size_t list = 0; list < lists_.size(); ++list) {
    for (std::size_t i = 0; i < lists_[list].size(); ++i) {
      if (lists_[list][i].size() > 0) places.emplace_back(list, i);
    }
  }
  const auto at = [&](const Place& place) { return lists_[place.first][place.second]; };
  std::ranges::sort(places, {},
                    [&](const Place& place) { return std::pair(at(place).floats(), place); });
  const auto clash = std::ranges::adjacent_find(places, [&](const Place& low, const Place& high) {
    return std::less()(at(high).floats(), at(low).floats() + at(low).size());
  });
  if (clash != places.end()) {
    refuse(role_name(clash[1].first), ' ', clash[1].second, " shares memory with ",
           role_name(clash[0].first), ' ', clash[0].second);
  }
}

}  // namespace fusedstep::detail
