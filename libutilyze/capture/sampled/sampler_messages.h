// What a host and `utilyze-sampler` say to each other. They are of one build, or never meet.
#pragma once

#include <chrono>

#include "base/channel.h"
#include "capture/sampled/sample_sink.h"

namespace utilyze::capture::sampler_message {

// From the host.
inline constexpr const char* kHello = "hello";  ///< With its job, as this_job() gives it.
inline constexpr const char* kStart = "start";
inline constexpr const char* kStop = "stop";
inline constexpr const char* kWanted = "wanted";
inline constexpr const char* kUnwanted = "unwanted";
inline constexpr const char* kNewKernel = "new_kernel";

// From the sampler, besides those of a MessageSink, between a host's start and the last four.
inline constexpr const char* kAlive = "alive";  ///< At once, and then four times a second.
inline constexpr const char* kUnavailable = "unavailable";  ///< With the reason.
inline constexpr const char* kReleased = "released";        ///< It has stopped for all hosts.
inline constexpr const char* kHeld = "held";                ///< It goes on for other hosts.
inline constexpr const char* kLeaving = "leaving";  ///< Its job is over, and another must start it.

/// The sampler drops a host that takes no message for this long. One that is stopped, as in a
/// debugger, must not hold up the others.
inline constexpr std::chrono::milliseconds kMaxSend{500};

/// Turns calls into messages.
class MessageSink : public SampleSink {
 public:
  void started(bool is_sampling) override;
  void resting(bool is_resting) override;
  void samples(std::span<const Sample> samples, Time until) override;
  void notice(const Notice& notice) override;
  void lost(std::optional<std::uint64_t> count) override;

 protected:
  virtual void send(const Message& message) = 0;
};

/// Whether it is that of started() or notice(), which also hold for a host that comes later.
bool describes_run(const Message& message);

/// Turns a MessageSink's message back into its call. Any other message is ignored.
void relay(const Message& message, SampleSink& sink);

}  // namespace utilyze::capture::sampler_message
