#include "import/runs/trace_file.h"

#include <fmt/format.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>
#include <utility>

#include "base/numbers.h"
#include "import/common/joined_reader.h"
#include "import/common/record_handler.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::import {
namespace {

std::uint64_t hash_of(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

struct GpuEvent {
  Time start = 0;
  Time end = 0;
  std::uint64_t correlation = 0;
  std::optional<DeviceId> device{};
  std::optional<std::uint64_t> name{};  ///< The hash of a kernel's name.
};

void read_events(TraceReader& reader, const std::function<void(const GpuEvent&)>& take) {
  std::vector<std::optional<std::uint64_t>> names;  // By shape id.
  RecordHandler events([&]<class Record>(const Record& record) {
    if constexpr (std::is_same_v<Record, Kernel>) {
      const Shape& shape = *record.shape;
      names.resize(std::max<std::size_t>(names.size(), std::size_t{shape.id} + 1));
      if (!names[shape.id]) {
        names[shape.id] = hash_of(shape.name);
      }
      take({record.start, record.end, record.correlation, record.device, names[shape.id]});
    } else if constexpr (kIsOneOf<Record, Copy, Memset>) {
      take({record.start, record.end, record.correlation, record.device});
    } else if constexpr (kIsOneOf<Record, UmMigration, UmFault>) {
      take({record.start, record.end});
    }
  });
  reader.read_all(events);
  reader.rewind();
}

/// From the last work before each break in the recording to the first work after it.
std::vector<Pause> pauses_between(const std::vector<TraceFile*>& parts) {
  std::vector<Pause> pauses;
  const TraceFile* previous = parts.front();
  TraceFile* before = nullptr;
  bool has_break = false;
  for (TraceFile* file : parts) {
    has_break = has_break || file->segment_run.empty() ||
                file->segment_run != previous->segment_run ||
                file->segments().first() != previous->segments().end();
    previous = file;
    if (file->gpu_events == 0) {
      continue;
    }
    if (std::exchange(has_break, false) && before != nullptr && before->summary().end != 0 &&
        file->summary().end != 0 && before->summary().end < file->summary().start) {
      pauses.push_back({before->summary().end, file->summary().start});
    }
    before = file;
  }
  return pauses;
}

Time modification_time(const std::string& path) {
  struct stat info{};
  return stat(path.c_str(), &info) == 0
             ? static_cast<Time>(info.st_mtim.tv_sec) * 1'000'000'000 + info.st_mtim.tv_nsec
             : 0;
}

}  // namespace

TraceFile::TraceFile(Input opened) : input(std::move(opened)) {
  TraceReader& reader = input.reader;
  kernels = reader.remaining("kernel");
  gpu_events = kernels;
  for (const std::string_view type : {"copy", "memset", "um_migration", "um_fault"}) {
    gpu_events += reader.remaining(type);
  }
  samples = reader.remaining("sample");
  cut_off = !reader.finished();

  RecordHandler header(
      [this](const Process& record) {
        processes.push_back({record.pid, std::string(record.host), record.rank, record.world_size,
                             std::string(record.job), std::string(record.program)});
        run_id = record.run_id;
        recorded = recorded || record.cupti_version.has_value();
      },
      [this](const Device& record) {
        uuids.emplace(record.id, record.uuid);
        on_amd = is_amd_gpu(record.name);
      },
      [this](const Segment& record) {
        segment_run = record.run;
        holdings[segment_run].add(record.index, record.index);
      },
      [this](const Loss& record) {
        if (record.kind == loss::kCutOff) {
          cut_off = true;
        } else if (loss::hides_work(record.kind)) {
          lost_work = true;
        }
      });
  while (reader.horizon() == 0 && reader.read_next(header)) {
  }
  began = reader.horizon() == std::numeric_limits<Time>::max() ? modification_time(input.path)
                                                               : reader.horizon();
  reader.rewind();

  has_successor = is_named_after(input.path, segment_run);
  if (holdings.empty()) {
    const ProcessInfo& own = process();
    holdings[fmt::format("{} {} {} {} {}", own.host, own.pid, own.rank.value_or(0),
                         uuids.empty() ? "" : uuids.begin()->second, began)]
        .add(0, 0);
  }
  carries_id = !run_id.empty();
  run_id = carries_id ? run_id : stamp_of(input.path);
}

std::string stamp_of(const std::string& path) {
  const std::filesystem::path file(path);
  const std::string own = stamp_in(file.filename().string());
  return own.empty() ? stamp_in(file.parent_path().filename().string()) : own;
}

const ProcessInfo& TraceFile::process() const {
  static const ProcessInfo kUnknown;
  return processes.empty() ? kUnknown : processes.front();
}

const EventSummary& TraceFile::summary() {
  if (summary_) {
    return *summary_;
  }
  EventSummary& all = summary_.emplace();
  read_events(input.reader, [&](const GpuEvent& event) {
    if (event.start != 0 && event.end >= event.start) {
      all.start = std::min(all.start, event.start);
      all.end = std::max(all.end, event.end);
    }
    if (event.correlation != 0 &&
        (all.first_correlation == 0 || event.correlation < all.first_correlation)) {
      all.first_correlation = event.correlation;
    }
    if (event.name) {
      all.kernel_names.insert(*event.name);
    }
  });
  return all;
}

// Device numbers and correlations are left out, because merging traces changes them.
std::vector<std::uint64_t> TraceFile::fingerprints() {
  std::map<std::optional<DeviceId>, std::uint64_t> gpus;
  for (const auto& [id, uuid] : uuids) {
    gpus[id] = uuid.empty() ? 0 : hash_of(uuid);
  }
  std::vector<std::uint64_t> hashes;
  read_events(input.reader, [&](const GpuEvent& event) {
    const std::array fields{event.start, event.end, event.name.value_or(0), gpus[event.device]};
    hashes.push_back(XXH3_64bits(fields.data(), sizeof fields));
  });
  std::ranges::sort(hashes);
  return hashes;
}

Result<TraceFile> join_files(const std::vector<TraceFile*>& parts, const std::string& path) {
  const std::vector<Pause> pauses = pauses_between(parts);
  std::vector<TraceReader> readers;
  Holdings holdings;
  for (TraceFile* part : parts) {
    readers.push_back(std::move(part->input.reader));
    add_holdings(holdings, part->holdings);
  }
  Result<TraceReader> reader = join_readers(std::move(readers), pauses, path);
  UTILYZE_TRY(reader.status());
  TraceFile joined({path, std::move(*reader)});
  joined.holdings = std::move(holdings);
  return joined;
}

bool is_named_after(std::string_view path, std::string_view run) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t at =
      run.empty() ? std::string_view::npos : name.rfind(fmt::format(".{}.", run));
  if (at == std::string_view::npos) {
    return false;
  }
  constexpr std::size_t kDigits = 6;
  std::string_view tag = name.substr(at + run.size() + 2);
  tag = tag.substr(0, tag.find('.'));
  return tag == "summary" || (tag.size() >= kDigits && parse_whole<std::uint32_t>(tag));
}

std::optional<Time> gap_between(TraceFile& one, TraceFile& other) {
  const Time later_start = std::max(one.summary().start, other.summary().start);
  const Time earlier_end = std::min(one.summary().end, other.summary().end);
  return later_start >= earlier_end ? std::optional(later_start - earlier_end) : std::nullopt;
}

}  // namespace utilyze::import
