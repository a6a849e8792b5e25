// Answers `utilyze record`: it sends where Python's threads are, and a trace of the next seconds.
#pragma once

#include "base/channel.h"
#include "capture/controller.h"
#include "capture/core/recorder.h"
#include "capture/nccl/standstill.h"
#include "settings/process_info.h"

namespace utilyze::capture {

/// It serves one request at a time. While there is none, its thread only looks once a second
/// whether the host has closed its socket.
class RequestServer {
 public:
  RequestServer(const ProcessInfo& process, Recorder& recorder, Controller& controller,
                Standstill& standstill)
      : process_(process), recorder_(recorder), controller_(controller), standstill_(standstill) {}

  Status start();

  /// Call it once the recorder has finished, so that a request under way gets the trace's end.
  void finish();

 private:
  struct Recording;

  void serve(Channel& channel);
  void record(Channel& channel, Clock::duration length, Clock::duration time_to_object);

  const ProcessInfo& process_;
  Recorder& recorder_;
  Controller& controller_;
  Standstill& standstill_;
  Worker listener_;
  Worker recording_;
  std::atomic<bool> is_serving_ = false;
  std::atomic<bool> is_finishing_ = false;
};

}  // namespace utilyze::capture
