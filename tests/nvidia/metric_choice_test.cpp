// Asks the real CUPTI, whose host API needs no GPU.
#include "nvidia/counters/metric_choice.h"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include "nvidia/counters/atomics.h"
#include "nvidia/diagnosis.h"
#include "nvidia/library_search.h"

namespace utilyze::nvidia {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

const Api& real_api() {
  static const Api api{
      .cupti = {dlopen(REAL_CUPTI, RTLD_LAZY)}, .driver = {}, .cupti_path = REAL_CUPTI};
  load_metric_library(api.cupti_path);
  return api;
}

std::vector<std::string> keys_of(const MetricChoice& choice) {
  std::vector<std::string> keys;
  for (const Metric& metric : choice.set.metrics()) {
    keys.push_back(metric.key);
  }
  return keys;
}

class Chip : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(RealCupti, Chip,
                         testing::Values("TU102", "TU104", "GA100", "GA102", "AD102", "GH100",
                                         "GB100", "GB202"));

TEST_P(Chip, HasADefaultSetThatIsOnePass) {
  for (const auto type : {CUPTI_PROFILER_TYPE_PM_SAMPLING, CUPTI_PROFILER_TYPE_RANGE_PROFILER}) {
    const Result<MetricChoice> choice = choose_metrics(real_api(), type, GetParam(), {});
    ASSERT_TRUE(choice.ok()) << choice.status().message();
    EXPECT_EQ(choice->set.passes(), 1U);
    if (GetParam().starts_with("TU")) {
      EXPECT_THAT(keys_of(*choice),
                  IsSupersetOf(
                      {"sm_active", "warps_active", "issue_active",
                       type == CUPTI_PROFILER_TYPE_PM_SAMPLING ? "dram_active" : "tensor_active"}));
      EXPECT_THAT(choice->left_out, testing::Not(IsEmpty()));
      continue;
    }
    EXPECT_THAT(keys_of(*choice),
                IsSupersetOf({"sm_active", "warps_active", "tensor_active", "dram_active"}));
    EXPECT_THAT(choice->left_out, IsEmpty());
    EXPECT_EQ(keys_of(*choice).back(), "issue_active");
  }
}

TEST_P(Chip, HasWideSetsThatKeepTheBuiltInMetrics) {
  for (const auto type : {CUPTI_PROFILER_TYPE_PM_SAMPLING, CUPTI_PROFILER_TYPE_RANGE_PROFILER}) {
    const Result<MetricChoice> narrow = choose_metrics(real_api(), type, GetParam(), {});
    std::vector<std::string> all;
    for (MetricSet& set : choose_wide_sets(real_api(), narrow->set)) {
      EXPECT_EQ(set.passes(), 1U);
      const std::vector<std::string> keys = keys_of({std::move(set), {}});
      EXPECT_THAT(keys, IsSupersetOf(keys_of(*narrow)));
      all.insert(all.end(), keys.begin(), keys.end());
    }
    EXPECT_THAT(all, IsSupersetOf({"l2_active", "l1_active", "shared_active"}));
    if (GetParam() == "GH100") {
      EXPECT_THAT(all, IsSupersetOf({"alu_active", "fma_active", "fp64_active", "sfu_active",
                                     "threads_active", "atomics_active"}));
    }
  }
}

// The values are from an H200, where Nsight Compute's atomic input gave 31.5, 83.6 and 0.
TEST(Atomics, AreThoseOfTheBusiestSlice) {
  EXPECT_NEAR(atomics_pct(std::array{5.9, 0.0, 0.396, 0.087, 8.35}), 31.5, 0.5);
  EXPECT_NEAR(atomics_pct(std::array{99.8, 0.0, 0.837, 0.027, 2.59}), 83.6, 0.5);
  EXPECT_EQ(atomics_pct(std::array{0.0, 0.0, 1.854, 1.776, 170.5}), 0);
  EXPECT_EQ(atomics_pct(std::array<double, 5>{NAN, NAN, 0, 0, 0}), 0);
}

TEST(RealCupti, AMetricThatDoesNotExistIsLeftOutAlone) {
  const auto choice = choose_metrics(real_api(), CUPTI_PROFILER_TYPE_PM_SAMPLING, "GH100",
                                     {"sm__typo", "dram__bytes_read.sum"});
  ASSERT_TRUE(choice.ok());
  EXPECT_THAT(keys_of(*choice), IsSupersetOf({"sm_active", "dram__bytes_read.sum"}));
  EXPECT_THAT(choice->left_out, ElementsAre(testing::Field(&LeftOutMetric::reason,
                                                           testing::HasSubstr("no such metric"))));
}

TEST_P(Chip, KeepsItsBuiltInMetricsWhateverTheUserAdds) {
  for (const auto type : {CUPTI_PROFILER_TYPE_PM_SAMPLING, CUPTI_PROFILER_TYPE_RANGE_PROFILER}) {
    const auto alone = choose_metrics(real_api(), type, GetParam(), {});
    const auto more = choose_metrics(real_api(), type, GetParam(),
                                     {"lts__throughput", "sm__inst_executed_pipe_fma"});
    ASSERT_TRUE(alone.ok() && more.ok());
    for (std::size_t i = 0; i < alone->set.metrics().size(); ++i) {
      EXPECT_EQ(more->set.metrics().at(i).names, alone->set.metrics()[i].names);
    }
    EXPECT_EQ(more->set.user_metrics().size() + more->left_out.size(), alone->left_out.size() + 2);
  }
}

TEST(RealCupti, AnUnknownChipAsksForANewerCupti) {
  const auto choice = choose_metrics(real_api(), CUPTI_PROFILER_TYPE_PM_SAMPLING, "XX999", {});
  EXPECT_THAT(diagnose(choice.status()).fix, testing::HasSubstr("use a newer CUPTI"));
}

}  // namespace
}  // namespace utilyze::nvidia
