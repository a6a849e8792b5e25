#include "utilyze/record/from_outside.h"

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "inspect/python_reader.h"
#include "outside/recording.h"
#include "settings/settings.h"
#include "trace/writer.h"

namespace utilyze::live {
namespace {

constexpr std::size_t kMaxTextBytes = 1024;

std::vector<ThreadStack> python_threads_of(std::uint32_t pid) {
  const Result<inspect::PythonReader> reader = inspect::PythonReader::open(static_cast<pid_t>(pid));
  std::vector<ThreadStack> threads;
  for (const auto& frames :
       reader.ok() ? reader->all_threads() : std::vector<std::vector<inspect::PythonFrame>>()) {
    ThreadStack& stack = threads.emplace_back();
    for (const inspect::PythonFrame& frame : frames) {
      stack.push_back({valid_utf8(frame.file, kMaxTextBytes), frame.line,
                       valid_utf8(frame.function, kMaxTextBytes)});
    }
  }
  return threads;
}

struct TraceFile {
  TraceFile(AskedProcess& its_process, OutputFile& its_file)
      : process(its_process), file(its_file), writer([this](const trace::EncodedBytes& chunk) {
          process.trace_bytes += chunk.bytes.size();
          written = written.ok() ? write_all(file.file.descriptor(), chunk.bytes) : written;
          return std::nullopt;
        }) {}

  AskedProcess& process;
  OutputFile& file;
  Status written;
  trace::Writer writer;
};

}  // namespace

void record_from_outside(const std::vector<outside::Target>& targets,
                         std::span<AskedProcess> processes, std::span<Result<OutputFile>> files,
                         std::chrono::nanoseconds length, const Signal& stop) {
  std::vector<outside::Target> recorded;
  std::deque<TraceFile> traces;
  std::vector<Visitor*> outputs;
  for (std::size_t at = 0; AskedProcess& process : processes) {
    Result<OutputFile>& file = files[at++];
    if (!process.channel && file.ok()) {
      recorded.push_back(*std::ranges::find(
          targets, process.info.pid, [](const outside::Target& one) { return one.info.pid; }));
      outputs.push_back(&traces.emplace_back(process, *file).writer.records());
      process.threads_before = python_threads_of(process.info.pid);
    }
  }
  if (recorded.empty()) {
    return;
  }
  outside::record(
      recorded, outputs,
      {.length = length,
       .takes_counters = parse_settings(current_environment()).counters != CounterMode::kOff,
       .flush = [&] { std::ranges::for_each(traces, &trace::Writer::flush, &TraceFile::writer); }},
      stop);
  for (TraceFile& trace : traces) {
    trace.writer.finish();
    trace.process.threads_after = python_threads_of(trace.process.info.pid);
    trace.process.path = trace.file.path;
    trace.process.problem =
        (trace.written.ok() ? trace.file.file.close() : trace.written).message();
  }
}

}  // namespace utilyze::live
