// Serves one GPU's samples to the hosts of one user. It holds the counters while any of them asks.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "capture/sampled/device_sampler.h"
#include "capture/sampled/sampler_messages.h"

namespace utilyze::capture {

/// Only a second thread calls NVIDIA's libraries, so that hosts are answered whatever those do.
class SamplerServer final : sampler_message::MessageSink {
 public:
  struct Task {
    std::string job;  ///< Of the host that started this process.
    std::string uuid;
    std::string cupti_path;
    SamplerSettings settings;
  };

  SamplerServer(Task task, Listener listener)
      : task_(std::move(task)), listener_(std::move(listener)) {}

  /// Returns once the last host of its own job has gone, since the job's end would kill it. Hosts
  /// of other jobs are told to start their own. The process must end at once afterwards.
  void serve();

 private:
  struct Host {
    Channel channel;
    bool is_of_this_job = false;
    bool is_sampled = false;
    bool wants_values = true;
    std::optional<Time> stops_at{};  ///< It has asked to stop, and gets the samples until then.
    bool is_gone = false;
  };
  struct Gpu {
    Gpu(nvidia::Api loaded, SamplerServer& server)
        : api(std::move(loaded)),
          clock(api),
          sampler(api, clock, server.task_.settings, server, 0) {
      clock.start();
    }

    nvidia::Api api;
    nvidia::TraceClock clock;
    DeviceSampler sampler;
  };

  [[nodiscard]] bool wants(Time start, Time end) const override;
  [[nodiscard]] bool wants_now() const override { return wants(0, 0); }
  [[nodiscard]] std::uint64_t kernel_news() const override { return kernel_news_; }
  void samples(std::span<const Sample> samples, Time until) override;
  void send(const Message& message) override;

  Status open_gpu();
  void sample(const Signal& stop);
  void await_event();
  void hear(Host& host);
  void follow_hosts();
  void give_sign_of_life();
  static void tell(Host& host, const Message& message);

  Task task_;
  std::optional<Listener> listener_;
  Worker worker_;
  bool is_running_ = false;
  std::optional<Clock::time_point> must_end_by_;  // Set once the run has been told to stop.
  Clock::time_point next_sign_of_life_;
  std::atomic<bool> has_ended_ = false;
  std::atomic<Time> sampled_until_ = 0;
  std::atomic<std::uint64_t> kernel_news_ = 0;

  mutable std::recursive_mutex mutex_;
  std::unique_ptr<Gpu> gpu_;           // Set once, by the worker.
  mutable int signs_since_asked_ = 0;  // A worker that works keeps asking what is wanted.
  std::list<Host> hosts_;
  std::vector<Message> for_latecomers_;  // What the run so far has said of itself.
};

}  // namespace utilyze::capture
