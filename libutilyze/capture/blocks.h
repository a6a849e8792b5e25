// Makes work readable while the program still runs: all of it so far, or a block.
#pragma once

#include <string_view>

#include "capture/controller.h"
#include "capture/core/disk_writer.h"
#include "capture/core/recorder.h"
#include "capture/tracer.h"

namespace utilyze::capture {

/// A block is a stretch that is recorded even while recording is paused, and that lies between two
/// marks. Thread-safe, but not for use inside CUPTI's callbacks.
class Blocks {
 public:
  Blocks(Recorder& recorder, Tracer& tracer, Controller& controller,
         const std::atomic<DiskWriter*>& disk)
      : recorder_(recorder), tracer_(tracer), controller_(controller), disk_(disk) {}

  /// Returns once the work that has ended is in the file, or after a bounded time.
  void flush();

  // Both wait for the GPUs, for as long as the application's own call would. They give the
  // descriptor of the block's file, or -1. No block has begun if the first gives that.
  int begin(std::string_view name);
  int end(std::string_view name);

 private:
  /// Null while nothing is being recorded.
  [[nodiscard]] Collectors* collectors() const;
  /// Returns whether all work that has ended is with the recorder.
  bool catch_up();
  void flush_file();
  Time wait_for_gpus();

  Recorder& recorder_;
  Tracer& tracer_;
  Controller& controller_;
  const std::atomic<DiskWriter*>& disk_;
};

}  // namespace utilyze::capture
