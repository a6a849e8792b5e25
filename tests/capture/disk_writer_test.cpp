#include "capture/core/disk_writer.h"

#include <gmock/gmock.h>

#include <random>

#include "capture/core/recorder.h"
#include "support/recorded.h"
#include "support/scratch.h"

namespace utilyze::capture {
namespace {

using testing::ElementsAre;

using Disk = test::ScratchTest;

TEST_F(Disk, ASlowDiskCostsCountedRecordsAndTheRestStaysReadable) {
  DiskWriter disk(std::move(*open_output("trace.bin", {})), std::nullopt, 1000);
  Recorder recorder;
  recorder.write_to(disk);
  std::mt19937 random(1);
  for (int chunk = 0; chunk < 5; ++chunk) {
    recorder.write([&](Visitor& out, trace::ShapeTable& shapes) {
      for (int i = 0; i < 1000; ++i) {
        out.on_kernel({.start = 1, .end = random(), .shape = shapes.intern({.name = "k"})});
      }
    });
    recorder.flush();
  }
  recorder.finish();
  ASSERT_TRUE(disk.start().ok());  // Only now does the disk take anything.
  ASSERT_TRUE(disk.finish().ok());
  const test::Recorded trace("trace.bin");
  EXPECT_EQ(trace.all<Kernel>().size(), 1000U);
  EXPECT_THAT(trace.losses(), ElementsAre(testing::Pair("slow_disk", 4000)));
}

}  // namespace
}  // namespace utilyze::capture
