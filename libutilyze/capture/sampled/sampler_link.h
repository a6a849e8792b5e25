// The host's end of `utilyze-sampler`, the process that holds one GPU's counters in its stead.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/channel.h"
#include "capture/sampled/sample_sink.h"

namespace utilyze::capture {

/// The process is started at first need, or joined if this user has one with the same settings. It
/// ends with the last host that is linked to it.
class SamplerLink {
 public:
  enum class End : std::uint8_t {
    kUnavailable,  ///< The process cannot sample here, and nothing was given to the sink.
    kReleased,
    kHeld,  ///< The counters may still be taken, as for another host.
  };

  SamplerLink(std::string uuid, const std::string& cupti_path, const SamplerSettings& settings);

  /// Passes samples on until `stop` is raised or the sink is over. Calls must not overlap.
  End run(SampleSink& sink, const Signal& stop);

  /// For any thread: samples are wanted from this moment, which run() would notice only later.
  void want_samples() { send_wanted(true); }

 private:
  Status connect(const Signal& stop);
  Status start_process();
  Result<End> relay(Channel& channel, SampleSink& sink, const Signal& stop);
  void send(const char* word);
  void send_wanted(bool wanted);
  void set_channel(std::optional<Channel> channel);

  std::string uuid_;
  std::vector<std::string> arguments_;
  std::string name_;
  bool is_unavailable_ = false;

  std::mutex mutex_;  // Innermost. For sending, and for replacing the channel.
  std::optional<Channel> channel_;
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace utilyze::capture
