// Takes CUPTI's activity buffers, decodes them on a thread of ours, and flushes the trace.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

#include "capture/activity/buffer_pool.h"
#include "capture/activity/lent_buffers.h"
#include "capture/activity/range_pairs.h"
#include "capture/activity/takeover_watch.h"
#include "capture/bursts/burst_work.h"
#include "capture/core/record_source.h"
#include "capture/exact/measurement_join.h"
#include "capture/launches/local_memory.h"
#include "capture/nccl/collective_collector.h"
#include "capture/stacks/work_stacks.h"
#include "nvidia/activity_records.h"
#include "trace/shape_table.h"

namespace utilyze::capture {

/// There is one per process, because CUPTI's buffer callbacks carry no user data.
class ActivityCollector final : public RecordSource {
 public:
  /// `join` is null unless launches are being measured, and `burst` unless on demand. `on_tick`
  /// runs on the decoding thread, about 40 times a second.
  ActivityCollector(const Shared& shared, LentBuffers& lent, TakeoverWatch& takeover,
                    bool can_stop_kernels, MeasurementJoin* join, WorkStacks& stacks,
                    LocalMemory& local_memory, CollectiveCollector& collectives, BurstWork* burst,
                    std::function<void()> on_tick);

  Status start() override;
  bool catch_up() override;
  void rest() override;
  void finish() override;

  /// Waits until CUPTI has given back every buffer that it has now. False after `limit`.
  bool await_buffers(Clock::duration limit);

  /// Takes the buffers even of work that has not ended.
  void abandon_unfinished();

  /// Makes CUPTI use our buffers, in place of any other tool's.
  Status register_buffers();

  /// Returns once all records that CUPTI has finished are decoded. Names in records can go stale
  /// with their context, so call this before a context is destroyed.
  void drain();

  /// Whether CUPTI seems unable to complete its buffers: see LaunchPacer.
  [[nodiscard]] bool starved() const;

  [[nodiscard]] bool is_running() const { return is_running_; }

 private:
  class Translator;

  static void CUPTIAPI on_request(std::uint8_t** buffer, std::size_t* size,
                                  std::size_t* max_records) noexcept;
  static void CUPTIAPI on_complete(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                                   std::size_t size, std::size_t used) noexcept;

  void run_flusher(const Signal& stop);
  void flush_last();
  void run_decoder(const Signal& stop);
  void decode_until(Clock::time_point deadline);
  void decode(BufferPool::Bytes buffer);
  bool flush(bool forced);
  void count_drops();

  LentBuffers& lent_;
  TakeoverWatch& takeover_;
  bool can_stop_kernels_;
  MeasurementJoin* join_;
  WorkStacks& stacks_;
  LocalMemory& local_memory_;
  CollectiveCollector& collectives_;
  BurstWork* burst_;
  std::function<void()> on_tick_;
  pid_t pid_;
  BufferPool pool_;
  nvidia::ActivityReader reader_;
  trace::ShapeTable shapes_;  // Used under the recorder's lock.
  RangePairs ranges_;
  Worker decoder_;
  Worker flusher_;
  std::atomic<bool> drop_query_failed_ = false;
  std::atomic<std::uint64_t> ticks_ = 0;
  std::atomic<std::uint64_t> overflowed_ = 0;
  std::atomic<Clock::time_point> flush_began_ = Clock::time_point::max();
  std::atomic<bool> is_running_ = false;
  std::atomic<bool> flushed_ = false;
  std::atomic<bool> flushed_last_ = false;
};

}  // namespace utilyze::capture
