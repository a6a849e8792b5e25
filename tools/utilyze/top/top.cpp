// `utilyze top`: on a terminal a screen, and otherwise a stream.
#include <unistd.h>

#include <algorithm>

#include "base/worker.h"
#include "common/terminal.h"
#include "live/monitor.h"
#include "outside/idle_reasons.h"
#include "utilyze/commands.h"
#include "utilyze/signals.h"
#include "utilyze/top/json_output.h"
#include "utilyze/top/layout.h"
#include "utilyze/top/screen.h"
#include "utilyze/top/tables.h"

namespace utilyze::live {
namespace {

constexpr double kStartTimeoutSeconds = 15;
constexpr double kStartPollSeconds = 0.05;
constexpr std::size_t kWidthWithoutTerminal = 120;

/// How a loop ended: with a status, or by a signal that is acted on after cleaning up.
struct Ending {
  int status = kFine;
  int signal = 0;
};

double seconds_now() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

/// Keeps to the interval on average, but after a delay leaves at least half of it between readings.
double next_reading(double due, double interval) {
  return std::max(due + interval, seconds_now() + interval / 2);
}

Snapshot read(Monitor& monitor, outside::IdleReasons& reasons) {
  Snapshot snapshot = monitor.read();
  reasons.add_to(snapshot);
  return snapshot;
}

/// Gives up the GPU's sampler first, so that a stopped process does not keep it from others.
void stop_process(Monitor& monitor) {
  monitor.pause();
  act_on(SIGTSTP);
}

/// Returns the signal that is to end the command, or 0 once `deadline` has come.
int sleep_until(double deadline, const Signals& signals, Monitor& monitor) {
  do {
    const int signal = signals.wait(std::max(deadline - seconds_now(), 0.0)).signal;
    if (signal == SIGTSTP) {
      stop_process(monitor);
    } else if (signal != 0 && signal != SIGWINCH) {
      return signal;
    }
  } while (seconds_now() < deadline);
  return 0;
}

std::string formatted(const Snapshot& snapshot, const TopOptions& options, bool first) {
  if (options.format == Format::kJson) {
    return as_json(snapshot);
  }
  if (options.format == Format::kCsv) {
    return as_csv(snapshot, options.table, first);
  }
  const Layout layout =
      lay_out(snapshot, terminal_width(STDOUT_FILENO).value_or(kWidthWithoutTerminal));
  const bool colour = wants_colour(STDOUT_FILENO);
  return (first ? "" : "\n") + as_text(layout.gpus, colour) + as_text(layout.details, colour);
}

Ending stream(Monitor& monitor, const Signals& signals, const TopOptions& options) {
  outside::IdleReasons reasons(monitor.gpus());
  read(monitor, reasons);
  for (const double limit = seconds_now() + kStartTimeoutSeconds;
       monitor.starting() && seconds_now() < limit;) {
    if (const int signal = sleep_until(seconds_now() + kStartPollSeconds, signals, monitor)) {
      return {.signal = signal};
    }
  }
  double due = seconds_now();
  for (std::uint64_t done = 0; options.count == 0 || done < options.count; ++done) {
    due = next_reading(due, options.watch.interval_s);
    if (const int signal = sleep_until(due, signals, monitor)) {
      return {.signal = signal};
    }
    const std::string text = formatted(read(monitor, reasons), options, done == 0);
    // The reader may stall, as a pager does, and then signals must still work.
    signals.unblock();
    const bool is_printed = print(text);
    signals.block();
    if (!is_printed) {
      return {kFailure};
    }
  }
  return {};
}

Ending full_screen(Monitor& monitor, const Signals& signals, double interval) {
  Result<std::unique_ptr<Screen>> opened = Screen::open();
  if (!opened.ok()) {
    complain(opened.status().message());
    return {kFailure};
  }
  Screen& screen = **opened;
  outside::IdleReasons reasons(monitor.gpus());
  for (double due = seconds_now(); true;) {
    if (seconds_now() >= due) {
      screen.show(read(monitor, reasons));
      due = next_reading(due, interval);
    }
    const int signal = signals.wait(std::max(due - seconds_now(), 0.0), STDIN_FILENO).signal;
    if (signal == SIGTSTP) {
      Screen::leave();
      stop_process(monitor);
    }
    if (signal == SIGTSTP || signal == SIGWINCH) {
      screen.resize();
    } else if (signal != 0 || !screen.read_keys()) {
      return {.signal = signal};
    }
  }
}

bool has_terminal() { return isatty(STDIN_FILENO) != 0 && is_capable_terminal(STDOUT_FILENO); }

Ending watch_gpus(const TopOptions& options) {
  const Signals signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};
  Result<std::unique_ptr<Monitor>> monitor = Monitor::open(options.watch);
  if (!monitor.ok()) {
    complain(monitor.status().message());
    return {exit_status_of(monitor.status())};
  }
  return options.format == Format::kText && options.count == 0 && has_terminal()
             ? full_screen(**monitor, signals, options.watch.interval_s)
             : stream(**monitor, signals, options);
}

}  // namespace

int top(const TopOptions& options) {
  const Ending ending = watch_gpus(options);
  return ending.signal != 0 ? act_on(ending.signal) : ending.status;
}

}  // namespace utilyze::live
