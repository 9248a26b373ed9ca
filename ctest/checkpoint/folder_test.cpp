// Tests which files a folder keeps, and what it refuses.
#include <fstream>
#include <functional>
#include <iterator>

#include <sys/resource.h>

#include <fusedstep/ctest/checkpoint/shared_folder.hpp>
#include <fusedstep/ctest/support/refusal.hpp>

namespace fusedstep::test {
namespace {

namespace fs = std::filesystem;
using checkpoint::Folder;
using testing::ElementsAre;
using testing::HasSubstr;

class Folders : public WithSharedFolder {
 protected:
  std::vector<float> weights{1, 2, 3};
  DistributedOptimizer optimizer = sgd_on(weights);
};

TEST_F(Folders, KeepTheLatestStepsWhateverTheFilesTimes) {
  Folder folder(path, world(), {.keep = 2});
  for (const int step : {8, 9, 10}) {
    on_one_rank([&] {
      for (const std::string& file : checkpoint::list_files(path))
        fs::last_write_time(file, fs::file_time_type::clock::now() + std::chrono::hours(1));
    });
    folder.save(step, optimizer);
  }
  EXPECT_THAT(saved_steps(), ElementsAre(9, 10));
}

TEST_F(Folders, OrderStepsAsNumbersAndCanKeepAll) {
  Folder folder(path, world(), {.keep = 0});
  for (const std::int64_t step : {0, 99'999'999, 100'000'000}) folder.save(step, optimizer);
  EXPECT_THAT(saved_steps(), ElementsAre(0, 99'999'999, 100'000'000));
  EXPECT_EQ(folder.peek().value_or(checkpoint::Found{}).step, 100'000'000);
}

TEST_F(Folders, KeepTheOnlyCheckpointWhenTheNextFailsOnOneRank) {
  for (const bool per_rank : {false, true}) {
    weights = {1, 2, 3};
    Folder folder(path + (per_rank ? "/each" : "/one"), world(), {.keep = 1, .per_rank = per_rank});
    folder.save(1, optimizer);
    weights = {7, 7, 7};
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{1000, usual.rlim_max};
    if (world()->rank() == (per_rank ? world()->size() - 1 : 0)) setrlimit(RLIMIT_FSIZE, &tight);
    const auto save = [&] { folder.save(2, optimizer); };
    std::string failure;
    try {
      save();
    } catch (const checkpoint::Failure& error) {
      failure = error.what();
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_THAT(failure, HasSubstr("File too large"));
    EXPECT_EQ(folder.resume(optimizer).value_or(checkpoint::Found{}).step, 1);
    EXPECT_THAT(weights, ElementsAre(1, 2, 3));
    EXPECT_NO_THROW(save());
  }
}

TEST_F(Folders, LeaveAnotherRunsCheckpointsAlone) {
  Folder(path, world()).save(5, optimizer, {.settings = {{"data", "cats"}}});
  weights = {7, 7, 7};
  Folder folder(path, world(), {.keep = 1});
  const checkpoint::Run run{.settings = {{"data", "dogs"}}};
  EXPECT_THAT(refusal_of([&] { folder.resume(optimizer, run); }),
              HasSubstr("data was cats, and is now dogs"));
  EXPECT_THAT(refusal_of([&] { folder.save(6, optimizer, run); }), HasSubstr("another run's"));
  EXPECT_THAT(saved_steps(), ElementsAre(5));
  EXPECT_THAT(weights, ElementsAre(7, 7, 7));
}

TEST_F(Folders, RefuseMistakesAndGoOn) {
  EXPECT_THAT(refusal_of([&] { Folder(path, world(), {.keep = -1}); }), HasSubstr("keep is -1"));
  EXPECT_THAT(refusal_of([&] { Folder("", world()); }), HasSubstr("path is empty"));
  EXPECT_THAT(refusal_of([&] { Folder("/dev/null/a", world()); }), HasSubstr("/dev/null/a"));
  Folder folder(path, world());
  EXPECT_FALSE(folder.resume(optimizer));
  const auto refusal_for = [&](std::int64_t step, const checkpoint::Run& run) {
    return refusal_of([&] { folder.save(step, optimizer, run); });
  };
  EXPECT_THAT(refusal_for(1, {{{"a"}, {"b"}}}), HasSubstr("2 names for 1 tensors"));
  EXPECT_THAT(refusal_for(1, {{{"a", {2, 2}}}}), HasSubstr("the shape of a"));
  EXPECT_THAT(refusal_for(-1, {}), HasSubstr("0 or later"));
  if (world()->size() > 1) {
    EXPECT_THAT(refusal_for(world()->rank(), {}), HasSubstr("disagree on the step"));
  }
  folder.save(1, optimizer, {{{"a"}}}, {{"cursor", "größe/1"}});
  EXPECT_THAT(refusal_for(1, {}), HasSubstr("2 or later"));
  EXPECT_THAT(refusal_of([&] { folder.resume(optimizer, {{{"b"}}}); }),
              HasSubstr("it has no weights/b"));
  EXPECT_THAT(refusal_of([&] { folder.resume(optimizer, {{{"a", {1, 3}}}}); }),
              HasSubstr("is 3 of f32, but this run's is 1x3"));
  EXPECT_EQ(folder.resume(optimizer, {{{"a"}}}).value_or(checkpoint::Found{}).notes["cursor"],
            "größe/1");
}

TEST_F(Folders, AreOpenedByOneJobAtATime) {
  const Folder first(path, world());
  EXPECT_THAT(refusal_of([&] { Folder(path, world()); }), HasSubstr("in use by another job"));
}

TEST_F(Folders, NoticeASecondJobThatTheLockHasLetIn) {
  Folder first(path, world());
  on_one_rank([&] { fs::remove(path + "/.lock"); });
  Folder second(path, world());
  first.save(1, optimizer, {}, {{"job", "first"}});
  EXPECT_THROW(second.save(1, optimizer, {}, {{"job", "second"}}), checkpoint::Failure);
  EXPECT_EQ(first.peek().value_or(checkpoint::Found{}).notes["job"], "first");
  first.save(2, optimizer);
  EXPECT_THAT(saved_steps(), ElementsAre(1, 2));
}

TEST_F(Folders, GiveAllRanksTheHistoryOfRankZero) {
  const std::string history(100'000, 'h');
  for (const bool per_rank : {false, true}) {
    Folder folder(path + (per_rank ? "/each" : "/one"), world(), {.per_rank = per_rank});
    folder.save(1, optimizer, {}, {}, world()->rank() == 0 ? history : "");
    EXPECT_TRUE(folder.resume(optimizer).value_or(checkpoint::Found{}).history == history);
  }
}

std::string content_of(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

TEST_F(Folders, HoldTheSameBytesWhetherRanksWriteAtOnceOrInTurns) {
  std::vector<float> many(1'000'003);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = static_cast<float>(i % 1009);
  DistributedOptimizer large = sgd_on(many, {.exchange = {.codec = "sign", .workers = 3}});
  step_with(large, std::vector(many));
  const std::string at_once = Folder(path + "/a", world()).save(1, large);
  const std::string in_turns = Folder(path + "/b", world(), {.parallel = false}).save(1, large);
  EXPECT_GT(fs::file_size(at_once), 20'000'000);
  EXPECT_TRUE(content_of(at_once) == content_of(in_turns));
}

TEST_F(Folders, PackOnlyManySmallTensorsAndResumeFromEitherFormat) {
  Folder folder(path, world());
  const auto format_for = [&](std::int64_t step, const StateDict& state) {
    const std::string content = content_of(folder.save(step, state));
    return std::string(&content.at(content.find("fusedstep-checkpoint/")));
  };
  const StateDict small = padded_to_pack(optimizer.state(), 262'000);
  StateDict few = small;
  few.parameters.pop_back();
  EXPECT_EQ(format_for(1, small), "fusedstep-checkpoint/packed-1");
  EXPECT_EQ(format_for(2, few), "fusedstep-checkpoint/1");
  EXPECT_EQ(format_for(3, padded_to_pack(optimizer.state(), 263'000)), "fusedstep-checkpoint/1");
  weights[1] = 7;
  folder.resume(small);
  EXPECT_THAT(weights, ElementsAre(1, 2, 3));
}

TEST_F(Folders, WriteTheLayoutThatIsAskedForAndResumeFromAny) {
  using enum checkpoint::FileLayout;
  const auto saved = Folder(path, world(), {.layout = packed}).save(1, optimizer);
  EXPECT_THAT(content_of(saved), HasSubstr("fusedstep-checkpoint/packed-1"));
  weights[1] = 7;
  Folder folder(path, world(), {.layout = plain});
  folder.resume(optimizer);
  EXPECT_THAT(weights, ElementsAre(1, 2, 3));
  EXPECT_THAT(content_of(folder.save(2, padded_to_pack(optimizer.state()))),
              HasSubstr("fusedstep-checkpoint/1"));
}

TEST_F(Folders, PackAStateWithoutArrays) {
  StateDict state = optimizer.state();
  std::erase_if(state.entries, [](const StateEntry& entry) { return !entry.is_scalar; });
  Folder(path, world(), {.layout = checkpoint::FileLayout::packed}).save(1, state);
  EXPECT_THAT(saved_steps(), ElementsAre(1));
}

TEST_F(Folders, RefuseAnUnknownLayoutAndRanksThatDifferInIt) {
  using checkpoint::FileLayout;
  const auto refusal_for = [&](FileLayout layout) {
    return refusal_of([&] { Folder(path, world(), {.layout = layout}); });
  };
  EXPECT_THAT(refusal_for(FileLayout{3}), HasSubstr("there is no layout 3"));
  if (world()->size() > 1) {
    EXPECT_THAT(refusal_for(world()->rank() == 0 ? FileLayout::plain : FileLayout::packed),
                testing::ContainsRegex("disagree.*layout plain, rank 1 has .*layout packed"));
  }
}

/// Flips a bit in each byte of a file in turn, and calls `expect_damage(place)` each time.
void with_each_byte_flipped(const std::string& file,
                            const std::function<void(std::size_t)>& expect_damage) {
  const std::string whole = content_of(file);
  checkpoint::silence_hdf5();
  for (std::size_t at = 0; at < whole.size() && !testing::Test::HasFailure(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1 << at % 8));
    std::fstream(file, std::ios::binary | std::ios::in | std::ios::out) << flipped;
    expect_damage(at);
  }
}

TEST_F(Folders, AreFoundDamagedWhicheverByteIsFlipped) {
  if (world()->size() > 1) GTEST_SKIP() << "one rank is enough";
  Folder folder(path, world());
  with_each_byte_flipped(folder.save(1, optimizer, {}, {{"cursor", "12"}}), [&](std::size_t at) {
    EXPECT_THAT(refusal_of([&] { folder.resume(optimizer); }), HasSubstr("is damaged")) << at;
  });
}

TEST_F(Folders, AreFoundDamagedWhicheverByteOfAPackedFileIsFlipped) {
  if (world()->size() > 1) GTEST_SKIP() << "one rank is enough";
  Folder folder(path, world());
  const std::string file = folder.save(1, padded_to_pack(optimizer.state()));
  ASSERT_THAT(content_of(file), HasSubstr("fusedstep-checkpoint/packed-1"));
  const std::size_t first_weight = fs::file_size(file) - weights.size() * sizeof(float);
  with_each_byte_flipped(file, [&](std::size_t at) {
    EXPECT_THAT(refusal_of([&] { folder.resume(optimizer); }),
                HasSubstr(at >= first_weight ? "the checksum of weights/0" : "is damaged"))
        << at;
  });
}

}  // namespace
}  // namespace fusedstep::test
