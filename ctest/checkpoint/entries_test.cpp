// Tests that a checkpoint stores any list of state, including that of a method which it has never
// seen.
#include <functional>
#include <map>
#include <numeric>

#include <fusedstep/ctest/checkpoint/shared_folder.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

using checkpoint::Folder;
using testing::HasSubstr;

/// The state of an imaginary method, with entries of every kind. Values depend only on their place
/// in their array, so they are the same however the ranks split them.
class MadeUpMethod {
 public:
  static constexpr int workers = 2;
  static constexpr std::int64_t size = 300'007;  // It exceeds one block of a checkpoint.

  struct Scalars {
    std::int64_t rounds = 0, phase = 0;
    double drift = 0;
    bool operator==(const Scalars& other) const = default;
  };

  /// Everything starts as zero.
  explicit MadeUpMethod(const Transport& ranks) {
    const auto start = [&](std::int64_t rank) { return size * rank / ranks.size(); };
    const std::int64_t first = start(ranks.rank());
    const std::int64_t count = start(ranks.rank() + 1) - first;
    arrays_ = {
        {.entry = {.name = "anchor", .parameter = 0}, .values = Floats(size)},
        {.entry = {.name = "sketch/left", .parameter = 0}, .values = Floats(5)},
        {.entry = {.name = "table"}, .values = Floats(3)},
        {.entry = {.name = "pending", .parameter = 0, .is_optional = true}, .values = Floats(2)}};
    // Each rank has its shard in two parts, which it lists out of order.
    for (const auto& [offset, values] : {std::pair(first + 9, count - 9), {first, 9}}) {
      arrays_.push_back({.entry = {.name = "outer_momentum",
                                   .parameter = 0,
                                   .distribution = Distribution::sharded,
                                   .offset = offset},
                         .values = Floats(values)});
    }
    const WorkerRange local = workers_of_rank(ranks.rank(), ranks.size(), workers);
    for (int worker = local.first; worker < local.first + local.count; ++worker) {
      arrays_.push_back({.entry = {.name = "replica",
                                   .parameter = 0,
                                   .distribution = Distribution::per_worker,
                                   .worker = worker},
                         .values = Floats(size)});
      arrays_.push_back({.entry = {.name = "backlog",
                                   .distribution = Distribution::per_worker,
                                   .worker = worker,
                                   .is_optional = true},
                         .values = Floats(4)});
    }
  }

  /// Gives everything a value. Of the optional arrays, only worker 1's backlog may be present.
  void train(bool has_backlog) {
    scalars_ = {.rounds = 12, .phase = 1, .drift = -0.1};
    for (auto& [entry, values] : arrays_) {
      entry.is_present = !entry.is_optional || (has_backlog && entry.worker == 1);
      const std::int64_t first = entry.offset + 1000 * std::ssize(entry.name) + entry.worker;
      if (entry.is_present) std::iota(values.begin(), values.end(), static_cast<float>(first));
    }
  }

  StateDict state() {
    StateDict state(Executor::host());
    state.parameters = {{.name = "w", .shape = {1, size}, .index = 0, .size = size}};
    state.settings = {{"period", "4"}};
    for (auto& [entry, values] : arrays_) {
      entry.data = reinterpret_cast<std::byte*>(values.data());
      entry.bytes = std::ssize(std::as_bytes(std::span(values)));
      state.entries.push_back(entry);
    }
    const std::int64_t& rounds = state.add_count("rounds", scalars_.rounds);
    const std::int64_t& phase = state.add_count("phase", scalars_.phase, {"local", "outer"});
    const double& drift = state.add_real("drift", scalars_.drift, -1);
    state.on_commit([&, this](const StateDict& restored) {
      scalars_ = {.rounds = rounds, .phase = phase, .drift = drift};
      for (std::size_t i = 0; i < arrays_.size(); ++i)
        arrays_[i].entry.is_present = restored.entries[i].is_present;
    });
    return state;
  }

  void expect_same(const MadeUpMethod& other) const {
    EXPECT_TRUE(scalars_ == other.scalars_);
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      const auto& [entry, values] = arrays_[i];
      EXPECT_EQ(entry.is_present, other.arrays_[i].entry.is_present) << entry.name;
      EXPECT_TRUE(values == other.arrays_[i].values) << entry.name;
    }
  }

 private:
  using Floats = std::vector<float>;
  struct Array {
    StateEntry entry;
    Floats values;
  };

  std::vector<Array> arrays_;
  Scalars scalars_;
};

StateEntry& entry_called(StateDict& state, std::string_view name) {
  return *std::ranges::find(state.entries, name, &StateEntry::name);
}

class Entries : public WithSharedFolder {
 protected:
  void save_trained(const std::string& folder, const std::shared_ptr<Transport>& ranks,
                    bool per_rank, bool has_backlog) const {
    MadeUpMethod method(*ranks);
    method.train(has_backlog);
    Folder(folder, ranks, {.per_rank = per_rank})
        .save(1, packs ? padded_to_pack(method.state()) : method.state());
  }

  static void expect_trained(const std::string& folder, const std::shared_ptr<Transport>& ranks,
                             bool has_backlog) {
    MadeUpMethod resumed(*ranks);
    MadeUpMethod expected(*ranks);
    expected.train(has_backlog);
    Folder(folder, ranks).resume(resumed.state());
    resumed.expect_same(expected);
  }

  bool packs = false;
};

TEST_F(Entries, OfEveryKindComeBackOnOtherNumbersOfRanks) {
  const auto alone = single_process_transport();
  for (unsigned variant = 0; variant < 8; ++variant) {
    const bool per_rank = (variant & 1U) != 0;
    const bool has_backlog = (variant & 2U) != 0;
    packs = (variant & 4U) != 0;
    const std::string folder = path + '/' + std::to_string(variant);
    SCOPED_TRACE(folder);
    save_trained(folder + "/all", world(), per_rank, has_backlog);
    expect_trained(folder + "/all", world(), has_backlog);
    on_one_rank([&] {
      expect_trained(folder + "/all", alone, has_backlog);
      save_trained(folder + "/one", alone, per_rank, has_backlog);
    });
    expect_trained(folder + "/one", world(), has_backlog);
  }
}

TEST_F(Entries, ComeBackIfTheirPathsInterleave) {
  // The paths of "a/m" lie between those of "a".
  const auto state_of = [](std::vector<float>& values) {
    StateDict state(Executor::host());
    state.parameters = {{.name = "z", .shape = {1}, .size = 1},
                        {.name = "b", .shape = {1}, .size = 1}};
    for (std::size_t i = 0; i < 4; ++i)
      state.add(i < 2 ? "a" : "a/m", i % 2, Tensor(&values[i], 1));
    state.add("a/c", {}, Tensor(&values[4], 1));
    return padded_to_pack(state);
  };
  std::vector<float> saved{1, 2, 3, 4, 5};
  std::vector<float> loaded(5);
  Folder folder(path, world());
  const checkpoint::Inspection file = checkpoint::inspect(folder.save(1, state_of(saved)));
  std::vector<std::string> paths(file.arrays.size());
  std::ranges::transform(file.arrays, paths.begin(), &checkpoint::ArrayInfo::path);
  EXPECT_THAT(paths, testing::ElementsAre("a/b", "a/c", "a/m/b", "a/m/z", "a/z"));
  folder.resume(state_of(loaded));
  EXPECT_EQ(loaded, saved);
}

TEST_F(Entries, AreStoredUnderTheirNames) {
  save_trained(path, world(), false, true);
  const checkpoint::Inspection file = checkpoint::inspect(checkpoint::list_files(path).at(0));
  std::map<std::string, std::vector<std::int64_t>> shapes;
  for (const checkpoint::ArrayInfo& array : file.arrays) shapes[array.path] = array.shape;
  constexpr std::int64_t size = MadeUpMethod::size;
  EXPECT_EQ(shapes, (decltype(shapes){{"anchor/w", {1, size}},
                                      {"backlog/1", {4}},
                                      {"outer_momentum/w", {size}},
                                      {"replica/0/w", {size}},
                                      {"replica/1/w", {size}},
                                      {"sketch/left/w", {5}},
                                      {"table", {3}}}));
  EXPECT_EQ(file.progress,
            (checkpoint::Settings{{"drift", "-0.1"}, {"phase", "outer"}, {"rounds", "12"}}));
  EXPECT_EQ(file.found.settings, (checkpoint::Settings{{"period", "4"}}));
}

TEST_F(Entries, ThatDoNotFitTheFileAreRefusedBeforeAnyChanges) {
  save_trained(path, world(), false, true);
  Folder folder(path, world());
  MadeUpMethod method(*world());
  const auto refusal_after = [&](const std::function<void(StateDict&)>& change) {
    StateDict state = method.state();
    change(state);
    return refusal_of([&] { folder.resume(state); });
  };
  EXPECT_THAT(refusal_after([](StateDict& s) { s.settings["period"] = "8"; }),
              HasSubstr("period was 4, and is now 8"));
  EXPECT_THAT(refusal_after([](StateDict& s) { entry_called(s, "table").bytes = 8; }),
              HasSubstr("its table is 3 of f32, but this run's is 2 of f32"));
  EXPECT_THAT(refusal_after([](StateDict& s) { entry_called(s, "pending").is_optional = false; }),
              HasSubstr("it has no pending/w"));
  EXPECT_THAT(refusal_after([](StateDict& s) { entry_called(s, "phase").labels = {"local"}; }),
              HasSubstr("is damaged: its phase is 'outer'"));
  EXPECT_THAT(refusal_after([](StateDict& s) { entry_called(s, "drift").minimum = 0; }),
              HasSubstr("is damaged: its drift is '-0.1'"));
  EXPECT_THAT(refusal_after([](StateDict& s) { s.add_count("epochs", 0); }),
              HasSubstr("its progress has no epochs"));
  method.expect_same(MadeUpMethod(*world()));
}

TEST_F(Entries, OfParametersWithOtherIndicesAreRefused) {
  float weight = 1;
  const auto state_with_index = [&](std::int64_t index, const auto& use) {
    const ParamGroup group{.params = {Tensor(&weight, 1)},
                           .parameters = {{.name = "w", .index = index}}};
    Optimizer optimizer(Executor::host(), {group}, "sgd");
    StateDict state = optimizer.state();
    use(state);
  };
  Folder folder(path, world());
  state_with_index(3, [&](StateDict& state) { folder.save(1, state); });
  state_with_index(4, [&](StateDict& state) {
    EXPECT_THAT(refusal_of([&] { folder.resume(state); }),
                HasSubstr("parameter_indices was 3, and is now 4"));
  });
}

TEST_F(Entries, ThatNoFileCanHoldAreRefusedAndLeaveNothing) {
  Folder folder(path, world());
  MadeUpMethod method(*world());
  const auto refusal_after = [&](const std::function<void(StateDict&)>& change) {
    StateDict state = method.state();
    change(state);
    return refusal_of([&] { folder.save(1, state); });
  };
  EXPECT_THAT(refusal_after([](StateDict& s) { s.entries.push_back(s.entries[0]); }),
              HasSubstr("lists anchor/w twice"));
  EXPECT_THAT(refusal_after([](StateDict& s) { s.entries[0].parameter = 1; }),
              HasSubstr("is of parameter 1"));
  EXPECT_THAT(refusal_after([](StateDict& s) { s.add_count("debt", -1); }),
              HasSubstr("debt is -1"));
  EXPECT_THAT(
      refusal_after([](StateDict& s) { entry_called(s, "outer_momentum").type = StateType::u8; }),
      HasSubstr("a multiple of 4"));
  EXPECT_THAT(refusal_after([](StateDict& s) { --entry_called(s, "outer_momentum").offset; }),
              HasSubstr("parts of outer_momentum/w overlap"));
  EXPECT_THAT(refusal_after([](StateDict& s) { ++entry_called(s, "outer_momentum").offset; }),
              HasSubstr("leave a gap"));
  detail::gather(*world(), 0);
  EXPECT_TRUE(checkpoint::list_files(path).empty());
  EXPECT_FALSE(std::filesystem::exists(folder.scratch_folder()));
}

TEST_F(Entries, TakeTheirNamesAndShapesFromTheOptimizerWhichMustHaveNoSlices) {
  std::vector<float> weights(6);
  const auto optimizer_over = [&](const ParameterInfo& parameter) {
    const ParamGroup group{.params = {Tensor(weights.data(), 6)}, .parameters = {parameter}};
    return Optimizer(Executor::host(), {group}, "sgd", {.lr = 1});
  };
  Folder folder(path, world());
  Optimizer slice = optimizer_over({.name = "fc", .shape = {4, 3}, .offset = 6});
  EXPECT_THAT(refusal_of([&] { folder.save(1, slice.state()); }),
              HasSubstr("only whole parameters, but the optimizer has the slice [6, 12)"));
  Optimizer whole = optimizer_over({.name = "fc", .shape = {2, 3}});
  const checkpoint::ArrayInfo stored =
      checkpoint::inspect(folder.save(1, whole.state())).arrays.back();
  EXPECT_EQ(stored.path, "weights/fc");
  EXPECT_THAT(stored.shape, testing::ElementsAre(2, 3));
}

}  // namespace
}  // namespace fusedstep::test
