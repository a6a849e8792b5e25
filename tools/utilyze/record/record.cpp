// `utilyze record`: asks running processes for a recording, and reports on it.
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <new>

#include <unistd.h>
#include "base/open_files.h"
#include "common/reading.h"
#include "common/terminal.h"
#include "live/memory_limit.h"
#include "render/report/text_summary.h"
#include "settings/launchers.h"
#include "utilyze/commands.h"
#include "utilyze/reading/commands.h"
#include "utilyze/record/thread_report.h"
#include "utilyze/record/trace_paths.h"
#include "utilyze/signals.h"

namespace utilyze::live {
namespace {

constexpr double kSignalPollS = 0.01;

// A small trace can have names that take gigabytes, and root asks anyone's process.
constexpr std::uint64_t kReportMemoryBytes = std::uint64_t{2} << 30U;
constexpr std::uint64_t kReportMemoryPerTraceByte = 32;

std::string nobody_listens(const RecordOptions& options, const std::string& job) {
  const std::string whose = job.empty() ? "of yours" : "of job " + job;
  const std::string who = options.pids.empty() ? whose : "with that pid, or started by it,";
  return fmt::format(
      "no process {} on this machine can be asked. It must be yours, must have started CUDA, and "
      "needs CUDA_INJECTION64_PATH=libutilyze.so from its start; UTILYZE_START=request makes that "
      "cost nothing. For a container, run this inside it.",
      who);
}

/// Ctrl-C ends the recording early, and a second one ends this program.
void record_all(std::vector<AskedProcess>& processes, std::chrono::nanoseconds length,
                const std::string& output) {
  std::vector<Result<OutputFile>> files = create_traces(processes, output);
  const Signals signals{SIGINT, SIGTERM, SIGHUP};
  Signal stop;
  std::vector<std::future<void>> running;
  running.reserve(processes.size());
  for (AskedProcess& process : processes) {
    running.push_back(std::async(std::launch::async, [&, &file = files[running.size()]] {
      process.problem = (file.ok() ? process.record(length, *file, stop) : file.status()).message();
    }));
  }
  for (std::future<void>& one : running) {
    while (one.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      if (const int signal = signals.wait(kSignalPollS).signal; signal != 0) {
        if (stop.raised()) {
          act_on(signal);
        }
        stop.raise();
      }
    }
    one.get();
  }
  signals.unblock();
}

void report_on(const std::vector<AskedProcess>& processes, const std::vector<std::string>& traces,
               const RecordOptions& options) {
  import::Run run = open_recorded(traces);
  Report report = analyze_run(run, {.selection = options.report.selection});
  std::vector<const AskedProcess*> idle;
  for (const AskedProcess& process : processes) {
    const auto row = std::ranges::find(report.processes, process.path, &ProcessRow::path);
    if (row == report.processes.end() || row->gpus.empty()) {
      idle.push_back(&process);
    }
  }
  const bool is_json = options.report.format == Format::kJson;
  const bool hangs = !report.ranks.hangs.empty();
  if (is_json || idle.size() < processes.size()) {
    commands::write_report(report, run, options.report, std::cout);
  } else {
    render::TextWriter writer(std::cout, text_style_for(STDOUT_FILENO));
    report.unchecked.clear();
    render::write_findings(report, writer);
    for (const NoticeRow& notice : report.notices) {
      if (notice.source == "activity") {
        complain(notice.message + " " + notice.fix);
      }
    }
  }
  if (!idle.empty()) {
    (is_json ? std::cerr : std::cout) << fmt::format(
        "{}No GPU work was recorded of {}. {}The threads are here:\n{}",
        hangs || idle.size() < processes.size() ? "\n" : "",
        idle.size() == 1 ? idle.front()->label() : fmt::format("{} processes", idle.size()),
        hangs ? ""
              : "Work that was launched earlier cannot be seen, and no rank\nhere is known to have "
                "missed a collective. ",
        describe_threads(idle, options.report.selection.own));
  }
}

Status report_within_limit(const std::vector<AskedProcess>& processes,
                           const std::vector<std::string>& traces, const RecordOptions& options) {
  const auto has_answered = [](const AskedProcess& process) {
    return !process.path.empty() || !process.threads_before.empty();
  };
  if (options.no_report || std::ranges::none_of(processes, has_answered)) {
    return {};
  }
  std::uint64_t limit = kReportMemoryBytes;
  for (const AskedProcess& process : processes) {
    limit += kReportMemoryPerTraceByte * process.trace_bytes;
  }
  limit_memory(limit);
  try {
    report_on(processes, traces, options);
    return {};
  } catch (const std::bad_alloc&) {
    return Status::error(fmt::format(
        "there is no report: it ran out of memory, of which it may take {} MiB", limit >> 20U));
  }
}

}  // namespace

int record(const RecordOptions& options) {
  const Environment environment = current_environment();
  // srun may start this once for each of a node's tasks, and one of them can ask all.
  if (const auto task = environment.find("SLURM_LOCALID");
      options.pids.empty() && task != environment.end() && task->second != "0") {
    return kFine;
  }
  raise_limit_on_open_files();
  const std::string job =
      options.job.empty() && options.pids.empty() ? job_in(environment) : options.job;
  std::vector<std::string> complaints;
  std::vector<AskedProcess> processes =
      find_processes(options.pids, job, options.job.empty(), complaints);
  std::ranges::for_each(complaints, complain);
  if (processes.empty()) {
    if (complaints.empty()) {
      complain(nobody_listens(options, job));
    }
    return kFailure;
  }
  const bool are_several = processes.size() > 1 || rank_of_many(environment);
  const char* const folder = job.empty() ? "record/" : "record.%j/";
  const char* const fallback = are_several ? folder : "record.bin";
  record_all(processes, options.duration, options.output.empty() ? fallback : options.output);
  std::vector<std::string> traces;
  for (const AskedProcess& process : processes) {
    if (!process.problem.empty()) {
      complaints.push_back(fmt::format("{}: {}", process.label(), process.problem));
      complain(complaints.back());
    }
    if (!process.path.empty()) {
      traces.push_back(process.path);
    }
  }
  if (const Status made = report_within_limit(processes, traces, options); !made.ok()) {
    complain(complaints.emplace_back(made.message()));
  }
  if (!traces.empty()) {
    std::cout.flush();
    complain(traces.size() == 1
                 ? "the trace is " + traces.front()
                 : fmt::format("the traces are {} and {} more", traces.front(), traces.size() - 1));
  }
  return complaints.empty() && std::cout ? kFine : kFailure;
}

}  // namespace utilyze::live
