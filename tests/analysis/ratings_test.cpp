#include "profile/ratings.h"

#include <gtest/gtest.h>

#include <map>

namespace utilyze::analysis {
namespace {

TEST(Ratings, EachOfTheDriversNamesFindsItsOwnRow) {
  const std::map<std::string_view, double> expected{
      {"NVIDIA A10", 1695},         {"NVIDIA A10G", 1709}, {"NVIDIA A100-SXM4-80GB", 1411},
      {"NVIDIA L4", 2037},          {"NVIDIA L40", 2490},  {"NVIDIA H20", 1853},
      {"NVIDIA H20-3e", 1853},      {"NVIDIA H200", 1830}, {"NVIDIA H200 NVL", 1545},
      {"NVIDIA GH200 480GB", 1830}, {"NVIDIA B200", 1856}, {"NVIDIA B300 SXM6 AC", 1856},
      {"NVIDIA GB200", 2008},       {"NVIDIA GB300", 2008}};
  for (const auto& [name, mhz] : expected) {
    EXPECT_NEAR(rated_tensor_mhz(name).value_or(0), mhz, 1) << name;
  }
}

TEST(Ratings, ASimilarNameHasNone) {
  for (const char* name : {"NVIDIA L20", "NVIDIA L40G", "NVIDIA A16", "NVIDIA RTX A4000",
                           "NVIDIA RTX A1000", "NVIDIA T400", "NVIDIA GB10", "NVIDIA H800 NVL"}) {
    EXPECT_EQ(rated_tensor_mhz(name), std::nullopt) << name;
  }
}

}  // namespace
}  // namespace utilyze::analysis
