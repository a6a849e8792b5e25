#include "capture/stalls/triton_cache.h"

#include <sys/stat.h>

#include <cstdlib>

#include "capture/cubins.h"

namespace utilyze::test {
namespace {

class TritonsCache : public ScratchTest {
 protected:
  std::optional<std::string> ptx_of(const char* cubin,
                                    Clock::duration time = std::chrono::hours(1)) {
    return cache_.ptx_of(cubin, "cache", Clock::now() + time);
  }

 private:
  capture::TritonCache cache_;
};

TEST_F(TritonsCache, OnlyTheSameBytesMatch) {
  EXPECT_EQ(ptx_of("one"), "");
  cache_kernel("cache/A", "one", "first");
  cache_kernel("cache/B", "two", "second");
  write_file("cache/stray", "one");
  EXPECT_EQ(ptx_of("six"), "");
  EXPECT_EQ(ptx_of("one"), "first");
  EXPECT_EQ(ptx_of("two"), "second");
}

TEST_F(TritonsCache, AFolderThatWasStillBeingFilledIsListedAgain) {
  std::filesystem::create_directories("cache/A");
  write_file("cache/A/softmax.ttir", "");
  EXPECT_EQ(ptx_of("one"), "");
  cache_kernel("cache/A", "one", "first");
  EXPECT_EQ(ptx_of("one"), "first");
}

TEST_F(TritonsCache, ASearchWithoutTimeCanBeRepeated) {
  cache_kernel("cache/A", "one", "first");
  EXPECT_EQ(ptx_of("one", -std::chrono::seconds(1)), std::nullopt);
  EXPECT_EQ(ptx_of("one"), "first");
}

TEST_F(TritonsCache, APipeIsNotRead) {
  cache_kernel("cache/A", "one", "first");
  std::filesystem::remove("cache/A/softmax.ptx");
  ASSERT_EQ(mkfifo("cache/A/softmax.ptx", S_IRWXU), 0);
  ASSERT_EQ(mkfifo("cache/A/other.cubin", S_IRWXU), 0);
  EXPECT_EQ(ptx_of("one"), "");
}

TEST_F(TritonsCache, ItsFolderFollowsTritonsVariables) {
  const Outcome outcome = in_child([] {
    unsetenv("TRITON_HOME");
    unsetenv("TRITON_CACHE_DIR");
    std::string folders;
    for (const char* variable : {"HOME", "TRITON_HOME", "TRITON_CACHE_DIR"}) {
      setenv(variable, variable, 1);
      folders += capture::triton_cache_folder() + " ";
    }
    write_file("folders", folders);
  });
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(read_file("folders"), "HOME/.triton/cache TRITON_HOME/.triton/cache TRITON_CACHE_DIR ");
}

}  // namespace
}  // namespace utilyze::test
