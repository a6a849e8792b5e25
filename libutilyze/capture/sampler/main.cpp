// `utilyze-sampler UUID CUPTI INTERVAL [METRIC...]`, which only the library starts. Its standard
// input is the socket to listen on. It creates no CUDA context.
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>

#include "base/log.h"
#include "base/numbers.h"
#include "capture/sampler/sampler_server.h"
#include "nvidia/device.h"

namespace {

using namespace utilyze;  // NOLINT(google-build-using-namespace)

constexpr std::size_t kFirstMetric = 4;
/// On a core that it shares with a busy host, the sampler gets a quarter of the time at most.
constexpr int kNiceness = 5;

Status serve(const std::vector<std::string>& arguments, const Listener& listener) {
  const Result<nvidia::Api> api = nvidia::load_api(arguments[2]);
  UTILYZE_TRY(api.status());
  UTILYZE_TRY(api->cuInit(0));
  // The host has made its GPU the only one that is visible here.
  if (nvidia::uuid_of(*api, 0) != arguments[1]) {
    return Status::error("it does not see the GPU " + arguments[1]);
  }
  // A process that lives for weeks should not keep the host's folder from being unmounted.
  static_cast<void>(chdir("/") == 0);
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
  capture::SamplerSettings settings{{}, {arguments.begin() + kFirstMetric, arguments.end()}};
  if (const auto interval = parse_whole<std::int64_t>(arguments[3])) {
    settings.interval = std::chrono::nanoseconds(*interval);
  }
  capture::SamplerServer(*api, 0, std::move(settings)).serve(listener);
  return {};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv, argv + argc);
  int listens = 0;
  socklen_t size = sizeof listens;
  getsockopt(STDIN_FILENO, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  if (arguments.size() < kFirstMetric || listens == 0) {
    log(LogLevel::kError, "utilyze-sampler is started by libutilyze.so, and not by hand.");
    return 2;
  }
  const Listener listener(STDIN_FILENO);
  const Status served = serve(arguments, listener);
  if (const auto host = listener.accept(served.ok() ? Clock::duration() : kStepTimeout);
      !served.ok() && host.ok() && host->has_value()) {
    static_cast<void>(
        host->value().send({capture::sampler_message::kUnavailable, served.message()}));
  }
  std::_Exit(served.ok() ? 0 : 1);  // NVIDIA's exit handlers would only take time.
} catch (const std::exception&) {
  return 1;
}
