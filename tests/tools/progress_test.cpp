#include "common/progress.h"

#include <gtest/gtest.h>

#include <sstream>

namespace utilyze::render {
namespace {

TEST(Progress, ShowsOnlyForALongReadAndWipesItself) {
  using namespace std::chrono_literals;
  const Progress::Clock::time_point start;
  std::ostringstream terminal;
  Progress(&terminal, start).update(0.9, start + 100ms);
  EXPECT_EQ(terminal.str(), "");
  {
    Progress progress(&terminal, start);
    progress.update(0.25, start + 1000ms);
    progress.update(0.26, start + 1001ms);
  }
  EXPECT_EQ(terminal.str(), "\rutilyze: reading, 25%\r\x1b[K");
}

}  // namespace
}  // namespace utilyze::render
