#include "capture/threads/thread_collector.h"

#include "capture/threads/look_pacer.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::capture {

Status ThreadCollector::start() {
  python_.find_interpreter();
  if (!settings_.operators) {
    python_.leave_out_layers();
  }
  if (const std::string problem = python_.problem(); !problem.empty()) {
    recorder_.notice(
        {source::kStacks, "unknown_python", "Python's lines are not recorded: " + problem + "."});
  }
  if (python_.is_readable() && worker_.stop()) {
    worker_ = {};
    if (const Status started =
            worker_.start("utilyze-stacks", [this](const Signal& stop) { run(stop); });
        !started.ok()) {
      recorder_.failure(source::kStacks, "Source lines are missing", started);
    }
  }
  return {};
}

void ThreadCollector::write() {
  std::uint64_t dropped = 0;
  recorder_.write([&](Visitor& out) {
    dropped = log_.write(out);
    frames_.write(out);
  });
  recorder_.lost(loss::kLostStacks, dropped);
}

void ThreadCollector::run(const Signal& stop) {
  constexpr std::uint64_t kLooksPerWrite = 256;
  LookPacer pacer(kShareOfCoreInHost);
  for (std::uint64_t looks = 1; !stop.wait(pacer.sleep_for()); ++looks) {
    window_.is_open() ? watch_.look(clock_.now(), {}) : watch_.rest(clock_.now());
    if (looks % kLooksPerWrite == 0) {
      write();
    }
  }
  watch_.rest(clock_.now());
  write();
}

}  // namespace utilyze::capture
