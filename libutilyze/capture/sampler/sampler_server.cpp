#include "capture/sampler/sampler_server.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "nvidia/device.h"

namespace utilyze::capture {
namespace {

constexpr int kBusyPollMs = 10;
constexpr int kIdlePollMs = 1000;
constexpr std::chrono::milliseconds kBetweenSignsOfLife{250};
/// Of the worker in a call of NVIDIA's. It is counted in signs of life, so a suspension is left
/// out.
constexpr std::chrono::seconds kMaxHang{20};
/// To give the counters back in order. The end of the process frees them too.
constexpr std::chrono::seconds kMaxLastStop{1};
constexpr std::size_t kMaxRemembered = 64;

}  // namespace

bool SamplerServer::wants(Time /*start*/, Time /*end*/) const {
  const std::scoped_lock lock(mutex_);
  signs_since_asked_ = 0;
  return std::ranges::any_of(hosts_,
                             [](const Host& host) { return host.is_sampled && host.wants_values; });
}

void SamplerServer::tell(Host& host, const Message& message) {
  host.is_gone = host.is_gone || !host.channel.send(message, sampler_message::kMaxSend).ok();
}

void SamplerServer::send(const Message& message) {
  const std::scoped_lock lock(mutex_);
  if (sampler_message::describes_run(message) && for_latecomers_.size() < kMaxRemembered) {
    for_latecomers_.push_back(message);
  }
  for (Host& host : hosts_) {
    if (host.is_sampled) {
      tell(host, message);
    }
  }
}

void SamplerServer::samples(std::span<const Sample> samples, Time until) {
  MessageSink::samples(samples, until);
  sampled_until_ = until;
}

Status SamplerServer::open_gpu() {
  Result<nvidia::Api> api = nvidia::load_api(task_.cupti_path);
  UTILYZE_TRY(api.status());
  UTILYZE_TRY(api->cuInit(0));
  // The host has made its GPU the only one that is visible here.
  if (nvidia::uuid_of(*api, 0) != task_.uuid) {
    return Status::error("it does not see the GPU " + task_.uuid);
  }
  // A process that lives for weeks should not keep the host's folder from being unmounted.
  static_cast<void>(chdir("/") == 0);
  auto gpu = std::make_unique<Gpu>(std::move(*api), *this);
  const std::scoped_lock lock(mutex_);
  gpu_ = std::move(gpu);
  return {};
}

void SamplerServer::sample(const Signal& stop) try {
  if (const Status opened = gpu_ ? Status() : open_gpu(); opened.ok()) {
    gpu_->sampler.run(stop);
  } else {
    const std::scoped_lock lock(mutex_);
    for_latecomers_ = {{sampler_message::kUnavailable, opened.message()}};
    send(for_latecomers_.front());
  }
  has_ended_ = true;
} catch (const std::exception&) {
  std::_Exit(1);  // The hosts note that, and start another.
}

void SamplerServer::await_event() {
  std::vector<pollfd> watched{{listener_.value().descriptor(), POLLIN, 0}};
  for (const Host& host : hosts_) {
    watched.push_back({host.channel.descriptor(), POLLIN, 0});
  }
  poll(watched.data(), watched.size(), is_running_ ? kBusyPollMs : kIdlePollMs);
}

void SamplerServer::hear(Host& host) {
  Result<Message> message = host.channel.receive({});
  for (; message.ok() && !message->empty(); message = host.channel.receive({})) {
    const std::string& word = message->front();
    if (word == sampler_message::kHello) {
      host.is_of_this_job = message->back() == task_.job;
    } else if (word == sampler_message::kStart) {
      host.is_sampled = host.wants_values = true;
      tell(host, {sampler_message::kAlive});
      for (const Message& earlier : must_end_by_ ? std::vector<Message>() : for_latecomers_) {
        tell(host, earlier);
      }
    } else if (word == sampler_message::kStop && host.is_sampled) {
      host.stops_at = gpu_ ? gpu_->clock.now() : 0;
    } else if (word == sampler_message::kWanted || word == sampler_message::kUnwanted) {
      host.wants_values = word == sampler_message::kWanted;
    } else if (word == sampler_message::kNewKernel) {
      ++kernel_news_;
    }
  }
  host.is_gone = host.is_gone || !message.ok();
}

void SamplerServer::follow_hosts() {
  const Clock::time_point now = Clock::now();
  const auto goes_on = [](const Host& host) { return host.is_sampled && !host.stops_at; };
  const bool is_asked_for = std::ranges::any_of(hosts_, goes_on);
  bool has_failed = false;
  if (is_running_ && has_ended_) {
    has_failed = !must_end_by_;
    is_running_ = false;
    must_end_by_.reset();
    for_latecomers_.clear();
  } else if (must_end_by_ && now > *must_end_by_) {
    std::_Exit(1);  // Only this process's end can still free the counters.
  } else if (is_running_ && !is_asked_for && !must_end_by_) {
    worker_.request_stop();
    must_end_by_ = now + kStepTimeout;
  }
  for (Host& host : hosts_) {
    const bool is_served =
        host.stops_at && (!is_running_ || (!must_end_by_ && sampled_until_ >= *host.stops_at));
    if (host.is_sampled && (is_served || has_failed)) {
      tell(host, {is_running_ ? sampler_message::kHeld : sampler_message::kReleased});
      host.is_sampled = false;
      host.stops_at.reset();
    }
  }
  if (!is_running_ && std::ranges::any_of(hosts_, goes_on)) {
    has_ended_ = false;
    worker_ = {};
    is_running_ =
        worker_.start("utilyze-sample", [this](const Signal& stop) { sample(stop); }).ok();
    if (!is_running_) {
      std::_Exit(1);
    }
  }
}

void SamplerServer::give_sign_of_life() {
  if (const Clock::time_point now = Clock::now(); now >= next_sign_of_life_) {
    next_sign_of_life_ = now + kBetweenSignsOfLife;
    signs_since_asked_ = is_running_ ? signs_since_asked_ + 1 : 0;
    if (signs_since_asked_ > kMaxHang / kBetweenSignsOfLife) {
      std::_Exit(1);  // The hosts note that, and start another.
    }
    send({sampler_message::kAlive});
  }
}

void SamplerServer::serve() {
  while (true) {
    await_event();
    const std::scoped_lock lock(mutex_);
    for (auto channel = listener_.value().accept({}); channel.ok() && channel->has_value();
         channel = listener_.value().accept({})) {
      hosts_.push_back({std::move(channel->value())});
    }
    std::ranges::for_each(hosts_, [this](Host& host) { hear(host); });
    std::erase_if(hosts_, [](const Host& host) { return host.is_gone; });
    if (std::ranges::none_of(hosts_, &Host::is_of_this_job)) {
      break;
    }
    follow_hosts();
    give_sign_of_life();
  }
  listener_.reset();
  worker_.stop(kMaxLastStop);
  send({sampler_message::kLeaving});
}

}  // namespace utilyze::capture
