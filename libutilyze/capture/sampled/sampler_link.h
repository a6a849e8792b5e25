// The host's end of `utilyze-sampler`.
#pragma once

#include <mutex>
#include <optional>
#include <utility>

#include "capture/sampled/sampler_process.h"

namespace utilyze::capture {

/// A sampler that dies, is stopped, or ends with another job is replaced, with a notice.
class SamplerLink {
 public:
  enum class End : std::uint8_t {
    kUnavailable,  ///< The process cannot sample here, and nothing was given to the sink.
    kReleased,
    kHeld,  ///< The counters may still be taken, as for another host.
  };

  explicit SamplerLink(SamplerProcess process) : process_(std::move(process)) {}

  /// Passes samples on until `stop` is raised or the sink is over. Calls must not overlap.
  End run(SampleSink& sink, const Signal& stop);

  /// For any thread: samples are wanted from this moment, which run() would notice only later.
  void want_samples() { send_wanted(true); }

 private:
  /// How one connection's work ended.
  enum class Outcome : std::uint8_t {
    kReleased,
    kHeld,
    kUnavailable,
    kUnanswered,  ///< No sampler took it up, as when one is just ending.
    kNoDescriptor,
    kLeft,
    kSuspended,  ///< This process was, and the sampler went on without it.
    kClosed,     ///< By the program, at our end.
    kDied,
  };

  static Outcome cause_of_break(const Channel& channel, Clock::duration since_suspension);
  static bool note_gap(Outcome outcome, SampleSink& sink);
  void bear_silence(std::int64_t polls, SampleSink& sink);
  std::optional<Outcome> pass_on(const Message& message, SampleSink& sink);
  Outcome relay(Channel& channel, SampleSink& sink, const Signal& stop);
  Outcome connect_and_relay(SampleSink& sink, const Signal& stop);
  void send(const char* word);
  void send_wanted(bool wanted);
  void send_news(const SampleSink& sink);
  void set_channel(std::optional<Channel> channel);

  SamplerProcess process_;
  bool is_unavailable_ = false;
  bool has_answered_ = false;
  std::uint64_t kernel_news_ = 0;

  std::mutex mutex_;  // Innermost. For sending, and for replacing the channel.
  std::optional<Channel> channel_;
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace utilyze::capture
