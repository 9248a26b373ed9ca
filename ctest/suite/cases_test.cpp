// Parsing, validating and naming cases. No test here starts a job.
#include <set>

#include <gmock/gmock.h>

#include <fusedstep/suite/cases/comm_case.hpp>
#include <fusedstep/suite/cases/optim_case.hpp>
#include <fusedstep/suite/cases/saved_training.hpp>
#include <fusedstep/suite/cases/train_case.hpp>

namespace fusedstep::suite {
namespace {

using std::int64_t;
using testing::HasSubstr;
using testing::ThrowsMessage;

Case case_for(const char* kind, const Arguments& arguments, const JobFacts& job = {}) {
  return define_case(find_kind(kind), arguments, job);
}

auto is_refused_with(const char* text) {
  return ThrowsMessage<std::invalid_argument>(HasSubstr(text));
}

TEST(Cases, ParsingFillsTypedMembersAndLeavesTheOthersAtTheirDefaults) {
  const auto options =
      parse<OptimOptions>({{"lr", 0.5}, {"dtype", "bfloat16"}, {"layout", "separate"}});
  EXPECT_EQ(options.update.rule.lr, 0.5);
  EXPECT_EQ(options.update.dtype, DataType::bf16);
  EXPECT_EQ(options.layout, TensorLayout::separate);
  EXPECT_EQ(options.update.optimizer, "adamw");
  EXPECT_EQ(options.update.rule.eps, std::nullopt);
}

TEST(Cases, ParsingNamesWhatItDoesNotKnow) {
  EXPECT_THAT([] { parse<OptimOptions>({{"layuot", "arena"}}); },
              is_refused_with("did you mean 'layout'"));
  EXPECT_THAT([] { parse<OptimOptions>({{"layout", "tiled"}}); },
              is_refused_with("unknown layout 'tiled'"));
  EXPECT_THAT([] { parse<CommOptions>({{"dtype", "f99"}}); }, is_refused_with("dtype: "));
}

TEST(Cases, NoKindHasTwoOptionsOfOneName) {
  for (const CaseKind& kind : case_kinds()) {
    std::set<std::string> names;
    for (const Option& option : kind.options)
      EXPECT_TRUE(names.insert(option.name).second) << kind.name << ": " << option.name;
  }
}

TEST(Cases, GivingADefaultChangesNeitherTheIdNorTheReport) {
  for (const CaseKind& kind : case_kinds()) {
    Arguments arguments;
    if (kind.role == CaseRole::training) arguments["model"] = "2x8";
    const Case plain = define_case(kind, arguments, {});
    for (const Option& option : kind.options) {
      if (const auto value = option.field.get()) arguments[option.name] = *value;
    }
    const Case spelled_out = define_case(kind, arguments, {});
    EXPECT_EQ(spelled_out.id, plain.id);
    EXPECT_EQ(spelled_out.params, plain.params) << kind.name;
  }
}

TEST(Cases, ValidationKeepsOnlyTheSettingsThatACodecHas) {
  CommOptions options{
      .bytes = 1030,
      .exchange = {.codec = "int8", .encoding = {.block = 64, .sign_mode = SignMode::deviation}}};
  const CommOptions int8 = validate(options, {}).options;
  EXPECT_EQ(int8.bytes, 1028);
  EXPECT_EQ(int8.exchange.encoding.block, 64);
  EXPECT_EQ(int8.exchange.encoding.sign_mode, std::nullopt);
  options.exchange.codec = "exact";
  EXPECT_EQ(validate(options, {}).options.exchange.encoding.block, std::nullopt);
  options.exchange.encoding.block = 0;
  EXPECT_THAT([&] { validate(options, {}); }, is_refused_with("block is 0"));
}

TEST(Cases, AnIdFollowsTheFactsOfAJobThatWasNeverStarted) {
  const Arguments arguments{{"bytes", int64_t{4096}}, {"op", "allgather"}, {"workers", int64_t{8}}};
  EXPECT_EQ(case_for("comm", arguments, {.ranks = 1024, .device = "gpu"}).id,
            "comm/all_gather/bytes=4096/codec=sign/device=gpu/ranks=1024/workers=8");
  const Case one_each = case_for("comm", arguments, {.ranks = 8, .threads = 3});
  EXPECT_EQ(one_each.id, "comm/all_gather/bytes=4096/codec=sign/ranks=8");
  EXPECT_EQ(
      one_each.id_parts.text({.shows_ranks = false, .always_shows_workers = true, .threads = 3}),
      "comm/all_gather/bytes=4096/codec=sign/threads=3/workers=8");
  EXPECT_EQ(case_for("tune comm", arguments, {.ranks = 8}).id,
            "tune/comm/bytes=4096/codec=sign/op=all_gather/ranks=8");
}

TEST(Cases, ValidationRefusesWhatAJobCannotDo) {
  EXPECT_THAT([] { case_for("comm", {{"transport", "nccl"}}, {.why_no_nccl = "no GPU"}); },
              is_refused_with("nccl cannot be used: no GPU"));
  EXPECT_THAT([] { case_for("train", {{"model", "2x8"}}, {.ranks = 5}); },
              is_refused_with("5 ranks for the default of 4 workers"));
  EXPECT_THAT([] { case_for("tune kernel", {}, {.device = "mixed"}); },
              is_refused_with("one kind of device"));
}

TEST(Cases, TheDefaultsOfATrainingAreInItsReportButNotInItsId) {
  const TrainingOptions options{.model = "2x8", .steps = 200, .update = {.dtype = DataType::f16}};
  const TrainRecipe recipe = validate_training(options, {}).recipe;
  EXPECT_EQ(recipe.strategy.exact_steps, 30);
  EXPECT_EQ(recipe.strategy.exchange.encoding.block, 128);
  const Case training = define_from_options(find_kind("train"), TrainOptions{options}, {});
  EXPECT_EQ(training.id,
            "train/fit/codec=sign/data=synthetic/dtype=f16/model=2x8/optimizer=adamw/ranks=1/"
            "steps=200/workers=4");
  EXPECT_EQ(training.params.at("exact_steps"), 30);
  EXPECT_EQ(training.params.at("grad_scale"), 1024.0);
  // The library's own block is not that of a training.
  EXPECT_THAT(case_for("train", {{"model", "2x8"}, {"block", int64_t{1024}}}).id,
              HasSubstr("/block=1024/"));
}

TEST(Cases, OverlapIsInAnIdOnlyWhenItIsOff) {
  const std::string plain = case_for("train", {{"model", "2x8"}}).id;
  EXPECT_EQ(case_for("train", {{"model", "2x8"}, {"overlap", true}}).id, plain);
  EXPECT_THAT(case_for("train", {{"model", "2x8"}, {"overlap", false}}).id,
              HasSubstr("/overlap=false/"));
  EXPECT_FALSE(validate_training({.model = "2x8", .overlap = false}, {}).recipe.placement.overlap);
}

TEST(Cases, AResumedTrainingTakesFromItsCheckpointWhatIsNotGiven) {
  const checkpoint::Found found{.step = 10,
                                .path = "saved",
                                .settings = {{"seed", "0"}, {"lr", "0.1"}, {"workers", "6"}},
                                .notes = {{"schedule_steps", "100"},
                                          {"recipe.model", "2x8"},
                                          {"recipe.workers", "6"},
                                          {"recipe.steps", "100"},
                                          {"recipe.auto_lr", "true"}}};
  const JobFacts job{.ranks = 8};
  const Arguments stored{{"model", "2x8"},
                         {"workers", std::int64_t{6}},
                         {"steps", std::int64_t{100}},
                         {"auto_lr", true}};
  EXPECT_EQ(resume_training(found, {{"workers", "ranks"}}, job).arguments, stored);
  EXPECT_EQ(validate_saved_training(found, {}, job).recipe.schedule.lr, 0.1);

  const Arguments longer =
      resume_training(found, {{"steps", std::int64_t{150}}, {"lr", 0.1}}, job).arguments;
  EXPECT_EQ(longer.at("steps"), OptionValue(std::int64_t{150}));
  EXPECT_EQ(longer.at("schedule_steps"), OptionValue(std::int64_t{100}));
  EXPECT_THROW(resume_training(found, {{"lr", 0.2}}, job), std::invalid_argument);
}

}  // namespace
}  // namespace fusedstep::suite
