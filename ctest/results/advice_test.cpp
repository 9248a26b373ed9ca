#include <cmath>

#include <gmock/gmock.h>

#include <fusedstep/results/advice.hpp>
#include <fusedstep/results/summary.hpp>
#include <fusedstep/results/units.hpp>

namespace fusedstep::results {
namespace {

using testing::HasSubstr;

constexpr double gigabit = 1e9 / 8;

/// A step on two ranks whose codec takes `seconds`.
CaseResult step_case(const std::string& codec, double encoded_bytes, double seconds, double error) {
  CaseResult result{"step/whole/codec=" + codec, {{"codec", codec}, {"ranks", 2}, {"workers", 2}}};
  for (const auto& [name, value] : {std::pair{"encode_time", seconds / 2},
                                    {"reduce_time", seconds / 4},
                                    {"decode_time", seconds / 4},
                                    {"encoded_bytes", encoded_bytes},
                                    {"update_time", 0.05},
                                    {"error", error}}) {
    result.metrics[name] = {value, "", "lower"};
  }
  result.details["slowest_senders"] = 1;
  return result;
}

Report advised(const AdviceRequest& request, bool with_errors = true) {
  Report report{
      .context = {},
      .cases = {step_case("exact", 400e6, 0.1, 0), step_case("bf16", 200e6, 0.15, 0.002),
                step_case("int8", 103e6, 0.15, 0.01), step_case("sign", 13e6, 0.15, 0.8)}};
  for (CaseResult& result : report.cases) {
    if (!with_errors) result.metrics.erase("error");
  }
  report.advice = advise(report, request);
  return report;
}

AdviceRequest request_for(double link, double compute_time, int ranks = 2) {
  AdviceRequest request;
  request.links = {link};
  request.compute_times = {compute_time};
  request.ranks = {ranks};
  return request;
}

std::string choice(double link, double compute_time, std::optional<double> max_error = {}) {
  AdviceRequest request = request_for(link, compute_time);
  request.max_error = max_error;
  return plain_text(advised(request).advice.at("recommendation").at("codec"));
}

TEST(Advice, TakesTheLeastLossThatMakesTheStepAboutAsShortAsItGets) {
  EXPECT_EQ(choice(gigabit, 0.1), "sign");
  EXPECT_EQ(choice(gigabit, 0.1, 0.1), "int8");
  EXPECT_EQ(choice(10 * gigabit, 0.5), "bf16");
  EXPECT_EQ(choice(100 * gigabit, 0.1), "exact");
  EXPECT_EQ(choice(gigabit, 1000), "exact");
}

TEST(Advice, SaysThatItIsProjectedAndEndsWithOneRecommendation) {
  const std::string text = format_report(advised(request_for(100 * gigabit, 0, 64)));
  EXPECT_THAT(text, HasSubstr("Projected, not measured: 64 ranks like these on 100 Gbit/s"));
  EXPECT_THAT(text.substr(text.rfind('\n', text.size() - 2)),
              HasSubstr("Recommendation: no compression"));
}

TEST(Advice, AnswersForEachLinkAsIfItWereAskedAlone) {
  AdviceRequest request = request_for(gigabit, 0.1);
  request.links.push_back(100 * gigabit);
  const Report report = advised(request);
  json::object first = report.advice;
  first.erase("further");
  EXPECT_EQ(format_json(first), format_json(advised(request_for(gigabit, 0.1)).advice));
  EXPECT_EQ(format_json(report.advice.at("further").at(0)),
            format_json(advised(request_for(100 * gigabit, 0.1)).advice));
  EXPECT_THAT(format_report(report), testing::AllOf(HasSubstr("Recommendation: sign"),
                                                    HasSubstr("Recommendation: no compression")));
}

TEST(Advice, SaysWhatRuledACodecOutAndWhetherErrorsWereMeasured) {
  AdviceRequest request = request_for(gigabit, 0.1);
  const std::string unmeasured = format_report(advised(request, false));
  EXPECT_THAT(unmeasured, HasSubstr("The errors were not measured"));
  EXPECT_THAT(unmeasured, testing::Not(HasSubstr("less error")));
  request.max_error = 0.1;
  EXPECT_THAT(format_report(advised(request)), HasSubstr("error of at most 0.1 are allowed"));
}

TEST(LinkModel, ProjectsTheWireAndKeepsWhatWasMeasured) {
  const MeasuredStages stages{0.04, 0.01, 0.02, 1000, 2, 2, 1};
  EXPECT_DOUBLE_EQ(stages.projected(2).codec_time, 0.07);
  EXPECT_DOUBLE_EQ(stages.projected(2).wire_bytes, 1000);
  EXPECT_DOUBLE_EQ(stages.projected(4).wire_bytes, 1500);
  EXPECT_DOUBLE_EQ(stages.projected(1).wire_bytes, 0);
}

TEST(LinkModel, DoesNotDependOnHowManyWorkersWereMeasured) {
  for (const int workers : {1, 2, 32}) {
    const MeasuredStages direct{0.04 * workers, 0,      0.02 + 0.01 * workers, 1000, 1,
                                workers,        workers};
    EXPECT_DOUBLE_EQ(direct.projected(64).codec_time, 0.08);
    const MeasuredStages owned{0.04 * workers, 0.02 + 0.01 * workers, 0.02, 1000, 1, workers,
                               workers};
    EXPECT_DOUBLE_EQ(owned.projected(2).codec_time, 0.08);
  }
}

TEST(LinkModel, FindsWhereTwoCodecsBreakEven) {
  const LinkModel model;
  const ExchangeWork plain{0.1, 400e6};
  const ExchangeWork small{0.3, 10e6};
  const double link = model.break_even(small, plain);
  EXPECT_NEAR(link, 400e6 / 0.95 / 0.3, 0.01 * link);
  EXPECT_EQ(model.break_even({0.05, 10e6}, plain), INFINITY);
  EXPECT_EQ(model.break_even({0.2, 500e6}, plain), 0);
}

TEST(LinkModel, FittedOnTwoLinksPredictsAThird) {
  const LinkModel truth{0.8, 0.7e-9, 1.2};
  const ExchangeWork loads[] = {{0.02, 64e6}, {0.03, 16e6}, {0.03, 2e6}};
  std::vector<MeasuredExchange> seen;
  for (const double link : {gigabit, 20 * gigabit}) {
    for (const ExchangeWork& load : loads) seen.push_back({load, link, truth.seconds(load, link)});
  }
  const LinkModel fitted = fit_link_model(seen);
  for (const ExchangeWork& load : loads)
    EXPECT_NEAR(fitted.seconds(load, 8 * gigabit) / truth.seconds(load, 8 * gigabit), 1, 0.03);
  EXPECT_EQ(fit_link_model({}).efficiency, LinkModel().efficiency);
}

TEST(Units, AreReadAsPeopleTypeThem) {
  for (const char* text : {"10gbit", "10 Gbit/s", "10Gbps", "10G", "10GbE", "10 Gb/s", "1.25 GB/s",
                           "10000mbit", " 1e1 GBIT "})
    EXPECT_DOUBLE_EQ(parse_rate(text, "--link"), 10 * gigabit) << text;
  for (const char* text : {"", "10", "fast", "0gbit", "-1gbit", "nan gbit", "2,5gbit"})
    EXPECT_THROW(parse_rate(text, "--link"), std::invalid_argument) << text;
  for (const char* text : {"0.25", "250ms", "250 MS", ".25s"})
    EXPECT_DOUBLE_EQ(parse_duration(text, "--time"), 0.25) << text;
  for (const char* text : {"", "-1", "inf", "0,25", "3 days"})
    EXPECT_THROW(parse_duration(text, "--time"), std::invalid_argument) << text;
}

}  // namespace
}  // namespace fusedstep::results
