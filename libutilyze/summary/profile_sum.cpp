#include "summary/profile_sum.h"

#include <fmt/format.h>

#include <set>

namespace utilyze::summary {
namespace {

/// Each part may give a notice with figures of its own, and a job may have thousands of parts.
constexpr std::size_t kMaxVariants = 3;
constexpr std::size_t kMaxLoops = 12;

/// What tells each GPU from those of any other part. Without a UUID, that is the process using it.
std::map<DeviceId, std::string> gpu_keys(const Profile& part) {
  std::map<DeviceId, std::string> keys;
  for (const ProcessRow& process : part.processes) {
    for (std::size_t place = 0; const ProcessTime& time : process.gpus) {
      keys.try_emplace(time.device, fmt::format("{} {} {}", process.host,
                                                process.rank.value_or(process.pid), place++));
    }
  }
  std::map<std::string, int> uses;
  for (const DeviceRow& device : part.devices) {
    std::string& key =
        keys.try_emplace(device.id, fmt::format("{} GPU {}", device.host, device.id)).first->second;
    key = device.uuid.empty() ? key : device.uuid;
    key += fmt::format(" {}", uses[key]++);
  }
  return keys;
}

/// The nth loop of a kind in one part goes on in the nth of that kind in a part that follows it.
void add_loops(std::vector<LoopRow>& sums, std::vector<LoopRow> more, Weights kernel_ns,
               bool follows) {
  for (LoopRow& sum : sums) {
    double work_pct = 0;
    if (const auto same = std::ranges::find(more, sum.kind, &LoopRow::kind);
        follows && same != more.end()) {
      work_pct = same->work_pct;
      sum.add(std::move(*same));
      more.erase(same);
    }
    sum.work_pct = kernel_ns.mean(sum.work_pct, work_pct);
  }
  for (LoopRow& loop : more) {
    loop.work_pct = kernel_ns.mean(0.0, loop.work_pct);
    sums.push_back(std::move(loop));
  }
  keep_largest(
      sums, [](const LoopRow& loop) { return std::pair(loop.main_ns, loop.work_pct); }, kMaxLoops);
  for (LoopRow& loop : sums) {
    loop.is_main = &loop == sums.data();
  }
}

void add_time(ProcessTime& sum, const ProcessTime& more) {
  add_members(sum, more, &ProcessTime::span_ns, &ProcessTime::busy_ns, &ProcessTime::compute_ns,
              &ProcessTime::communication_ns, &ProcessTime::exposed_communication_ns,
              &ProcessTime::kernel_count, &ProcessTime::wait_ns, &ProcessTime::exposed_wait_ns,
              &ProcessTime::late_ns);
  sum.is_matched = sum.is_matched || more.is_matched;
  sum.start = earliest(sum.start, more.start);
}

}  // namespace

void ProfileSum::adopt_metrics(Profile& part) {
  std::vector<std::optional<std::size_t>> numbers;
  bool is_same = true;
  for (const std::string& key : part.metrics) {
    numbers.push_back(metrics_.number_of(key));
    is_same = is_same && numbers.back() == numbers.size() - 1;
  }
  if (is_same) {
    return;
  }
  for (Entry& entry : part.work.entries) {
    entry.measures.counter_sums = entry.measures.counter_sums.renumbered(numbers);
  }
  for (DeviceRow& device : part.devices) {
    for (CounterSums* sums : {&device.counter_sums, &device.time.startup.counter_sums}) {
      *sums = sums->renumbered(numbers);
    }
  }
}

ProfileSum::Places ProfileSum::add_gpus(Profile& part) {
  std::map<DeviceId, std::vector<LoopRow>> loops;
  for (LoopRow& loop : part.loops) {
    loops[loop.device].push_back(std::move(loop));
  }
  Places places;
  const std::map<DeviceId, std::string> keys = gpu_keys(part);
  for (DeviceRow& device : part.devices) {
    const DeviceId id = device.id;
    const auto [entry, is_new] = gpu_places_.try_emplace(keys.at(id), gpus_.size());
    places[id] = entry->second;
    if (is_new) {
      gpus_.push_back({std::move(device), std::move(loops[id])});
    } else {
      Gpu& gpu = gpus_[entry->second];
      const Weights kernel_ns{gpu.row.time.kernels_ns, device.time.kernels_ns};
      gpu.row.add(device);
      add_loops(gpu.loops, std::move(loops[id]), kernel_ns, !gpu.row.has_overlapping_parts());
      sum_.is_in_parts = true;
    }
    if (!part.device_ids.empty()) {
      gpus_[entry->second].row.id = id;
      gpus_[entry->second].keeps_its_number = true;
    }
  }
  return places;
}

void ProfileSum::add_processes(Profile& part, const Places& places) {
  for (ProcessRow& process : part.processes) {
    std::erase_if(process.gpus,
                  [&](const ProcessTime& time) { return !places.contains(time.device); });
    for (ProcessTime& time : process.gpus) {
      time.device = places.at(time.device);
      std::optional<std::uint32_t>& rank = gpus_[time.device].rank;
      rank = rank && process.rank ? std::min(rank, process.rank) : std::max(rank, process.rank);
    }
    const auto [entry, is_new] = process_places_.try_emplace(
        {process.host, process.pid, process.rank, process.job}, sum_.processes.size());
    if (is_new) {
      sum_.processes.push_back(std::move(process));
      continue;
    }
    ProcessRow& sum = sum_.processes[entry->second];
    add_rows(sum.gpus, process.gpus, &ProcessTime::device, add_time);
    sum.bursts.add(process.bursts);
    sum.is_incomplete = sum.is_incomplete || process.is_incomplete;
    sum.path = part.device_ids.empty() ? sum.path : process.path;
  }
}

void ProfileSum::add_notices(Profile& part, const Places& places) {
  std::set<const std::vector<std::string>*> first_here;
  for (NoticeRow& notice : part.notices) {
    const auto place = notice.device ? places.find(*notice.device) : places.end();
    notice.device = place == places.end() ? std::nullopt : std::optional(place->second);
    std::vector<std::string>& known = messages_[{notice.device, notice.source, notice.code}];
    if (known.empty()) {
      first_here.insert(&known);
    }
    if (sum_.notices.size() < kMaxNotices &&
        (known.size() < kMaxVariants || first_here.contains(&known)) &&
        std::ranges::find(known, notice.message) == known.end()) {
      known.push_back(notice.message);
      sum_.notices.push_back(std::move(notice));
    }
  }
}

void ProfileSum::add(Profile part) {
  adopt_metrics(part);
  const Places places = add_gpus(part);
  add_processes(part, places);
  add_notices(part, places);
  sum_.work.add(part.work);
  sum_.ranks.add(part.ranks);
  add_threads(sum_.threads, part.threads);
  for (const auto& [name, counts] : part.stalls) {
    sum_.stalls[name].add(counts);
  }
  sum_.add(part.transfers);
  sum_.add(part.losses);
  sum_.course.add(part.course);
  sum_.bursts.add(part.bursts);
  add_rows(sum_.stored_findings, part.stored_findings, &Finding::id, &Finding::add);
  UnifiedMemory& memory = sum_.unified_memory;
  part.unified_memory.renumber(places);
  memory.add(part.unified_memory);
  memory.recorded = (!is_empty_ && memory.recorded) || part.unified_memory.recorded;
  memory.faults_recorded = memory.faults_recorded && part.unified_memory.faults_recorded;
  std::ranges::move(part.incomplete_paths, std::back_inserter(sum_.incomplete_paths));
  std::ranges::move(part.device_ids, std::back_inserter(sum_.device_ids));
  world_size_ =
      std::max(world_size_, part.missing_ranks.empty() ? 0 : part.missing_ranks.back() + 1);
  sum_.first_work = earliest(sum_.first_work, part.first_work);
  if (!part.devices.empty()) {
    sum_.amd_only = part.amd_only && (sum_.amd_only || gpus_.size() == places.size());
  }
  sum_.complete = sum_.complete && part.complete;
  sum_.copies_recorded = sum_.copies_recorded && part.copies_recorded;
  for (const auto flag :
       {&Profile::has_stacks, &Profile::has_stalls, &Profile::is_in_parts, &Profile::has_outside}) {
    sum_.*flag = sum_.*flag || part.*flag;
  }
  is_empty_ = false;
}

void ProfileSum::number_gpus() {
  std::vector<Gpu*> in_order;
  std::ranges::transform(gpus_, std::back_inserter(in_order), [](Gpu& gpu) { return &gpu; });
  std::ranges::stable_sort(in_order, {}, [](const Gpu* gpu) {
    return std::tuple(!gpu->keeps_its_number, gpu->rank, std::string_view(gpu->row.host),
                      gpu->row.id);
  });
  std::map<DeviceId, DeviceId> ids;
  for (DeviceNumbers numbers; Gpu* gpu : in_order) {
    ids[static_cast<DeviceId>(gpu - gpus_.data())] = gpu->row.id = numbers.take(gpu->row.id);
  }
  sum_.unified_memory.renumber(ids);
}

Profile ProfileSum::take() && {
  number_gpus();
  for (ProcessRow& process : sum_.processes) {
    for (ProcessTime& time : process.gpus) {
      time.device = gpus_[time.device].row.id;
    }
    std::ranges::sort(process.gpus, {}, &ProcessTime::device);
  }
  for (NoticeRow& notice : sum_.notices) {
    notice.device = notice.device ? std::optional(gpus_[*notice.device].row.id) : std::nullopt;
  }
  std::ranges::sort(gpus_, {}, [](const Gpu& gpu) { return gpu.row.id; });
  for (Gpu& gpu : gpus_) {
    for (LoopRow& loop : gpu.loops) {
      sum_.loops.emplace_back(std::move(loop)).device = gpu.row.id;
    }
    sum_.devices.push_back(std::move(gpu.row));
  }
  std::ranges::stable_sort(sum_.processes, {}, &ProcessRow::rank);
  sum_.find_missing_ranks(world_size_);
  sum_.metrics = metrics_.keys();
  return std::move(sum_);
}

}  // namespace utilyze::summary
