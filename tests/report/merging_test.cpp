// Adding up the rows of a profile's parts.
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace utilyze {
namespace {

TEST(Merging, TheManyRowsOfADamagedSummaryAreAddedInSeconds) {
  constexpr std::size_t kKinds = 100'000;
  std::vector<TransferRow> rows;
  rows.reserve(2 * kKinds);
  for (std::size_t number = 0; number < 2 * kKinds; ++number) {
    rows.push_back({std::to_string(number % kKinds), 1});
  }
  const auto start = std::chrono::steady_clock::now();
  Profile profile;
  profile.add(rows);
  profile.add(rows);
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(30));
  ASSERT_EQ(profile.transfers.size(), kKinds);
  EXPECT_EQ(profile.transfers.front().count, 4U);
}

}  // namespace
}  // namespace utilyze
