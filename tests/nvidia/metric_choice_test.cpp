// Asks the real CUPTI, whose host API needs no GPU.
#include "nvidia/metric_choice.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "nvidia/library_search.h"
#include "nvidia/metric_library.h"

namespace utilyze::nvidia {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

const Api& real_api() {
  static const Api api{
      .cupti = {dlopen(REAL_CUPTI, RTLD_LAZY)}, .driver = {}, .cupti_path = REAL_CUPTI};
  load_metric_library(api);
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
      EXPECT_THAT(keys_of(*choice), IsSupersetOf({"sm_active", "warps_active"}));
      EXPECT_THAT(choice->left_out, testing::Not(IsEmpty()));
      continue;
    }
    EXPECT_THAT(keys_of(*choice),
                IsSupersetOf({"sm_active", "warps_active", "tensor_active", "dram_active"}));
    EXPECT_THAT(choice->left_out, IsEmpty());
    if (GetParam() != "GB202") {
      EXPECT_EQ(keys_of(*choice).back(), "issue_active");
    }
  }
}

TEST(RealCupti, AMetricThatDoesNotExistIsLeftOutAlone) {
  const auto choice = choose_metrics(real_api(), CUPTI_PROFILER_TYPE_PM_SAMPLING, "GH100",
                                     {"sm__typo", "dram__bytes_read.sum"});
  ASSERT_TRUE(choice.ok());
  EXPECT_THAT(keys_of(*choice), IsSupersetOf({"sm_active", "dram__bytes_read.sum"}));
  EXPECT_THAT(choice->left_out, ElementsAre(testing::Field(&LeftOutMetric::reason,
                                                           testing::HasSubstr("no such metric"))));
}

TEST(RealCupti, ItsMetricLibraryKeepsAFractionOfItsTables) {
  ASSERT_TRUE(choose_metrics(real_api(), CUPTI_PROFILER_TYPE_PM_SAMPLING, "GH100", {}).ok());
  ASSERT_NE(loaded_library("libnvperf_host"), "");
  std::size_t size = 0;
  std::size_t resident = 0;
  std::size_t of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  // Whole, they take 80 MB in CUPTI 12.8 and 105 MB in 13.0.
  EXPECT_LT((resident - of_files) * getpagesize(), 55'000'000U);
}

TEST(ZeroPages, OnlyWholePagesOfZerosGoAndEveryByteReadsTheSame) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* mapped =
      mmap(nullptr, 8 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(mapped, MAP_FAILED);
  const std::span memory(static_cast<std::byte*>(mapped), 8 * page);
  std::ranges::fill(memory, std::byte{0});
  for (const std::size_t at : {std::size_t{0}, 3 * page, 5 * page - 1, 8 * page - 1}) {
    memory[at] = std::byte{7};
  }
  const std::vector before(memory.begin(), memory.end());
  EXPECT_EQ(release_zero_pages({}), 0U);
  EXPECT_EQ(release_zero_pages(memory.subspan(page + 1, page)), 0U);
  EXPECT_EQ(release_zero_pages(memory.subspan(1, 8 * page - 2)), 4 * page);
  EXPECT_TRUE(std::ranges::equal(memory, before));
  munmap(mapped, memory.size());
}

TEST(RealCupti, AnUnknownChipIsAnError) {
  EXPECT_FALSE(choose_metrics(real_api(), CUPTI_PROFILER_TYPE_PM_SAMPLING, "XX999", {}).ok());
}

}  // namespace
}  // namespace utilyze::nvidia
