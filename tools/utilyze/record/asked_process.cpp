#include "utilyze/record/asked_process.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/numbers.h"
#include "live/proc.h"
#include "settings/output_file.h"
#include "settings/requests.h"

namespace utilyze::live {
namespace {

constexpr std::chrono::milliseconds kAnswerPoll{100};
/// The process itself gives up a little sooner, and says why.
constexpr std::chrono::seconds kMaxLateness{35};
constexpr std::size_t kHelloFields = 5;

std::set<std::string> listening_sockets() {
  std::set<std::string> names;
  const std::string table = read_proc("net/unix");
  for (const absl::string_view word : absl::StrSplit(table, absl::ByAnyChar(" \n"))) {
    if (const std::string name(word); name.starts_with("@" + std::string(request::kSocketPrefix))) {
      names.insert(name.substr(1));
    }
  }
  return names;
}

std::uint32_t parent_of(std::uint32_t pid) {
  const std::string stat = read_proc(fmt::format("{}/stat", pid));
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(stat.rfind(')') + 1), ' ');
  return fields.size() > 2 ? parse_whole<std::uint32_t>(fields[2]).value_or(0) : 0;
}

bool descends_from(std::uint32_t pid, const std::vector<std::uint32_t>& ancestors) {
  for (; pid != 0; pid = parent_of(pid)) {
    if (std::ranges::count(ancestors, pid) != 0) {
      return true;
    }
  }
  return false;
}

ThreadStack stack_in(const Message& message) {
  ThreadStack stack;
  for (std::size_t at = 2; at + 2 < message.size(); at += 3) {
    stack.push_back(
        {message[at], parse_whole<std::uint32_t>(message[at + 1]).value_or(0), message[at + 2]});
  }
  return stack;
}

}  // namespace

std::vector<AskedProcess> find_processes(const std::vector<std::uint32_t>& pids,
                                         const std::string& job,
                                         std::vector<std::string>& complaints) {
  std::vector<AskedProcess> found;
  for (const std::string& name : listening_sockets()) {
    Result<Channel> channel = Channel::connect(name, true);
    const auto pid = static_cast<std::uint32_t>(channel.ok() ? channel->peer() : 0);
    if (channel.ok() && (pids.empty() || descends_from(pid, pids))) {
      found.push_back({std::move(*channel), {.pid = pid}});
    }
  }
  const Clock::time_point deadline = Clock::now() + kStepTimeout;
  std::vector<AskedProcess> wanted;
  for (AskedProcess& process : found) {
    const Result<Message> hello = process.channel.receive(deadline - Clock::now());
    if (hello.ok() && hello->size() >= kHelloFields && hello->front() == request::kHello) {
      const Message& fields = *hello;
      process.info = {.pid = process.info.pid,
                      .host = fields[1],
                      .rank = parse_whole<std::uint32_t>(fields[4]),
                      .job = fields[3],
                      .program = fields[2]};
      if (job.empty() || job == process.info.job) {
        wanted.push_back(std::move(process));
      }
    } else if (hello.ok() && (job.empty() || identify(process.info.pid).owner.job == job)) {
      complaints.push_back(fmt::format(
          "pid {} does not answer: it is stopped, or is being recorded already", process.info.pid));
    }
  }
  std::ranges::sort(wanted, {}, [](const AskedProcess& process) {
    return std::pair(process.info.rank, process.info.pid);
  });
  return wanted;
}

std::string AskedProcess::label() const {
  return info.rank ? fmt::format("rank {}", *info.rank) : fmt::format("pid {}", info.pid);
}

void AskedProcess::record(std::chrono::nanoseconds length, const std::string& output,
                          const Signal& stop) {
  Result<OutputFile> file = open_output(output, info);
  Status status = file.status();
  if (status.ok()) {
    status = channel.send({request::kRecord, std::to_string(length.count())});
  }
  const Clock::time_point deadline = Clock::now() + length + kMaxLateness;
  for (bool has_asked_to_end = false; status.ok();) {
    if (stop.raised() && !std::exchange(has_asked_to_end, true)) {
      status = channel.send({request::kEnd});
    }
    const Result<Message> message = channel.receive(kAnswerPoll);
    if (!message.ok() || Clock::now() > deadline) {
      status =
          Status::error(message.ok() ? "it no longer answers" : "it ended during the recording");
    } else if (*message == Message{request::kDone}) {
      status = file->file.close();
      break;
    } else if (message->size() < 2) {
      continue;
    } else if (const std::string& word = message->front(); word == request::kDone) {
      status = Status::error((*message)[1]);
    } else if (word == request::kTrace) {
      path = file->path;
      status = write_all(file->file.descriptor(), (*message)[1]);
    } else if (word == request::kThread) {
      ((*message)[1] == request::kBefore ? threads_before : threads_after)
          .push_back(stack_in(*message));
    }
  }
  problem = status.message();
}

}  // namespace utilyze::live
