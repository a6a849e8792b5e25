// `utilyze serve`: one thread reads the GPUs, and an event loop hands out its newest page. No
// request reaches a GPU, and no client has a thread that it could hold up.
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/worker.h"
#include "live/monitor.h"
#include "serve/http_server.h"
#include "serve/prometheus.h"
#include "utilyze/commands.h"
#include "utilyze/signals.h"

namespace utilyze::live {
namespace {

constexpr std::chrono::seconds kStopTimeout{20};

}  // namespace

int serve(const ServeOptions& options) {
  const Signals signals{SIGINT, SIGTERM, SIGHUP};
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  Result<std::unique_ptr<Monitor>> monitor = Monitor::open(options.watch);
  if (!monitor.ok()) {
    complain(monitor.status().message());
    return exit_status_of(monitor.status());
  }
  MetricsPage page(options.exported, options.watch.interval_s);
  HttpServer server([&](std::string_view path) { return page.respond(path); });
  const Result<std::string> address = server.listen(options.address, options.port);
  Worker reader;
  const auto read = [&](const Signal& stop) {
    const std::chrono::nanoseconds interval(options.watch.interval());
    for (bool is_first = true; is_first || !stop.wait(interval); is_first = false) {
      try {
        if (const Snapshot snapshot = (*monitor)->read(); !is_first) {
          page.set(snapshot);
        }
      } catch (const std::exception& error) {
        // Such as too little memory for a while.
        complain(fmt::format("a reading failed: {}", error.what()));
      }
    }
  };
  if (const Status started = address.ok() ? reader.start("utilyze-read", read) : address.status();
      !started.ok()) {
    complain(started.message());
    return kFailure;
  }
  complain(fmt::format("serving http://{}/metrics", *address));
  server.run_until_readable(signals.descriptor());
  if (!reader.stop(kStopTimeout)) {
    complain("the driver has stopped answering");
    _exit(kFailure);  // The thread still uses what a return would destroy.
  }
  return kFine;
}

}  // namespace utilyze::live
