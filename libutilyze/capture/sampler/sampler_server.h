// Serves one GPU's samples to the hosts of one user. It holds the counters while any of them asks.
#pragma once

#include <list>
#include <mutex>

#include "capture/sampled/device_sampler.h"
#include "capture/sampled/sampler_messages.h"

namespace utilyze::capture {

class SamplerServer final : sampler_message::MessageSink {
 public:
  SamplerServer(const nvidia::Api& api, DeviceId device, SamplerSettings settings);

  /// Returns once the last host has gone.
  void serve(const Listener& listener);

 private:
  struct Host {
    Channel channel;
    bool is_sampled = false;
    bool wants_values = true;
    std::optional<Time> stops_at{};  ///< It has asked to stop, and gets the samples until then.
    bool is_gone = false;
  };

  [[nodiscard]] bool wants(Time start, Time end) const override;
  [[nodiscard]] bool wants_now() const override { return wants(0, 0); }
  void started(bool is_sampling) override;
  void samples(std::span<const Sample> samples, Time until) override;
  void notice(const Notice& notice) override;
  void send(const Message& message) override;

  void await_event(const Listener& listener);
  void hear(Host& host);
  void follow_hosts();
  static void tell(Host& host, const Message& message);

  nvidia::TraceClock clock_;
  DeviceSampler sampler_;
  Worker worker_;
  bool is_running_ = false;
  std::atomic<bool> has_ended_ = false;
  std::atomic<Time> sampled_until_ = 0;

  mutable std::recursive_mutex mutex_;
  std::list<Host> hosts_;
  std::vector<Message> for_latecomers_;  // What the run so far has said of itself.
  bool remembers_ = false;
};

}  // namespace utilyze::capture
