#include "capture/core/disk_writer.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <random>

#include "capture/core/recorder.h"
#include "support/recorded.h"
#include "support/scratch.h"
#include "trace/shape_table.h"

namespace utilyze::capture {
namespace {

using testing::ElementsAre;

class Disk : public test::ScratchTest {
 protected:
  /// The first of the five chunks fills the backlog.
  static void write_five_chunks(Recorder& recorder) {
    static trace::ShapeTable shapes;
    std::mt19937 random(1);
    for (Time chunk = 1; chunk <= 5; ++chunk) {
      recorder.write([&](Visitor& out) {
        for (int i = 0; i < 1000; ++i) {
          out.on_kernel({.start = chunk * kChunkNs,
                         .end = chunk * kChunkNs + random() % kChunkNs,
                         .shape = shapes.intern({.name = "k"})});
        }
      });
      recorder.flush();
    }
  }

  static void expect_four_chunks_lost() {
    const test::Recorded trace("trace.bin");
    EXPECT_EQ(trace.all<Kernel>().size(), 1000U);
    EXPECT_THAT(trace.losses(), ElementsAre(testing::Pair("slow_disk", 4000)));
    ASSERT_FALSE(trace.all<Pause>().empty());
    EXPECT_EQ(trace.all<Pause>().front().start, 2 * kChunkNs);
    EXPECT_GT(trace.all<Pause>().back().end, 5 * kChunkNs);
  }

  static constexpr Time kChunkNs = 1'000'000;
};

TEST_F(Disk, ASlowDiskCostsCountedRecordsAndTheRestStaysReadable) {
  DiskWriter disk("trace.bin", {}, {.max_backlog = 1000});
  ASSERT_TRUE(disk.open().ok());
  Recorder recorder;
  recorder.write_to(disk);
  write_five_chunks(recorder);
  recorder.finish();
  ASSERT_TRUE(disk.start().ok());  // Only now does the disk take anything.
  ASSERT_TRUE(disk.finish().ok());
  expect_four_chunks_lost();
  EXPECT_EQ(disk.written().kernels, 1000U);
  EXPECT_TRUE(disk.catch_up());
}

TEST_F(Disk, AFaultThatPassesCostsOnlyWhatDoesNotFitIntoMemory) {
  const test::Outcome run = in_child([] {
    DiskWriter disk("trace.bin", {}, {.max_backlog = 1000});
    Recorder recorder;
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{3, usual.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    ASSERT_TRUE(disk.open().ok());
    recorder.write_to(disk);
    ASSERT_TRUE(disk.start().ok());
    write_five_chunks(recorder);
    EXPECT_FALSE(disk.catch_up());
    setrlimit(RLIMIT_NOFILE, &usual);
    recorder.finish();
    EXPECT_TRUE(disk.finish().ok());
  });
  EXPECT_EQ(run.status, 0) << run.out;
  expect_four_chunks_lost();
  EXPECT_THAT(test::Recorded("trace.bin").notices(), ElementsAre("recording/disk_fault"));
}

}  // namespace
}  // namespace utilyze::capture
