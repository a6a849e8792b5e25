#include "import/pytorch/processes.h"

#include <algorithm>
#include <set>

#include "base/decimal.h"
#include "base/numbers.h"
#include "import/common/amd.h"
#include "import/pytorch/events.h"
#include "trace/vocabulary.h"

namespace utilyze::import::pytorch {
namespace {

using chrome::Fields;

/// "[TP01] 4711" gives "[TP01] ", and "4711" gives nothing.
std::string_view label_in(std::string_view pid) {
  const std::size_t end = pid.starts_with('[') ? pid.find("] ") : std::string_view::npos;
  return end == std::string_view::npos ? "" : pid.substr(0, end + 2);
}

/// The number in an event's pid: a process's id on the host, and an ordinal on a GPU.
std::optional<std::uint32_t> pid_of(const Fields& event) {
  const std::string_view pid = event.text("pid");
  return narrow<std::uint32_t>(parse_decimal(pid.substr(label_in(pid).size())));
}

std::optional<std::uint16_t> number_after(std::string_view label, std::string_view axis) {
  const std::size_t found = label.find(axis);
  if (found == std::string_view::npos) {
    return std::nullopt;
  }
  label.remove_prefix(found + axis.size());
  return parse_whole<std::uint16_t>(label.substr(0, label.find_first_not_of("0123456789")));
}

/// A label gives places in tensor, pipeline and data parallelism, which is SGLang's order of ranks.
/// A further axis counts only while ranks are still alike, as data-parallel attention shares its
/// ranks with tensor parallelism. Empty if the labels do not tell all ranks apart.
std::vector<std::uint32_t> ranks_from(const std::vector<std::string_view>& labels) {
  std::vector<std::uint32_t> ranks(labels.size());
  std::uint32_t stride = 1;
  for (const std::string_view axis : {"TP", "PP", "DP"}) {
    std::uint32_t size = 1;
    for (std::size_t index = 0; index < labels.size(); ++index) {
      const std::optional<std::uint16_t> place = number_after(labels[index], axis);
      if (!place && axis == "TP") {
        return {};
      }
      ranks[index] += stride * place.value_or(0);
      size = std::max<std::uint32_t>(size, place.value_or(0) + 1U);
    }
    if (std::set(ranks.begin(), ranks.end()).size() == ranks.size()) {
      return ranks;
    }
    stride *= size;
  }
  return {};
}

}  // namespace

Processes::Rank& Processes::rank_of(const Fields& event) {
  const std::string_view label = label_in(event.text("pid"));
  auto found = ranks_.find(label);
  if (found == ranks_.end()) {
    found = ranks_.emplace(label, Rank{.index = label.empty() ? 0 : ++labels_}).first;
  }
  return found->second;
}

void Processes::see_host_event(const Fields& event) {
  if (Rank& rank = rank_of(event); !rank.pid) {
    rank.pid = pid_of(event);
  }
}

void Processes::see_metadata(const Fields& event) {
  const std::optional<std::uint32_t> pid = pid_of(event);
  if (pid && event.text("name") == "process_name") {
    rank_of(event).programs[*pid] = event.text("args/name");
  } else if (event.text("args/labels") == "CPU") {
    see_host_event(event);
  }
}

void Processes::see_device(const Fields& properties) {
  if (const auto id = narrow<DeviceId>(properties.number("id"))) {
    gpus_[*id] = {limits_of(properties), std::string(properties.text("name"))};
  }
}

void Processes::see_value(std::string_view path, std::string_view value) {
  if (path == "distributedInfo/rank") {
    stated_rank_ = narrow<std::uint32_t>(parse_decimal(value));
  } else if (path == "distributedInfo/world_size") {
    world_size_ = narrow<std::uint32_t>(parse_decimal(value));
  } else if (path == "host_name") {
    host_ = value;
  }
}

std::optional<DeviceId> Processes::device_of(const Fields& event) {
  const std::optional<DeviceId> ordinal = event.text("args/device").empty()
                                              ? pid_of(event)
                                              : narrow<DeviceId>(event.number("args/device"));
  if (!ordinal) {
    return std::nullopt;
  }
  const auto [entry, is_new] = rank_of(event).devices.try_emplace(*ordinal, *ordinal);
  if (is_new) {
    entry->second = ordinals_.contains(*ordinal) ? ordinals_.rbegin()->first + 1 : *ordinal;
    ordinals_.emplace(entry->second, *ordinal);
  }
  return entry->second;
}

std::uint64_t Processes::thread_of(const Fields& event) {
  const std::uint64_t thread = narrow<std::uint64_t>(event.number("tid")).value_or(0);
  const std::uint32_t index = rank_of(event).index;
  return index == 0 ? thread : correlation_in(index - 1, static_cast<std::uint32_t>(thread));
}

std::uint64_t Processes::correlation_of(const Fields& event, std::optional<std::int64_t> number) {
  const std::uint64_t call = narrow<std::uint64_t>(number).value_or(0);
  const std::uint32_t index = rank_of(event).index;
  return index == 0 ? call : correlation_in(index, static_cast<std::uint32_t>(call));
}

std::uint64_t Processes::with_pid(std::uint64_t correlation) const {
  const std::uint32_t index = pid_of_correlation(correlation);
  return index != 0 && index < pids_.size()
             ? correlation_in(pids_[index], static_cast<std::uint32_t>(correlation))
             : correlation;
}

void Processes::deliver_processes(Visitor& out) {
  if (labels_ == 0) {
    Rank& only = ranks_[""];
    out.on_process({.pid = only.pid.value_or(0),
                    .host = host_,
                    .rank = stated_rank_,
                    .program = only.pid ? std::string_view(only.programs[*only.pid]) : "",
                    .world_size = world_size_});
    return;
  }
  ranks_.erase("");
  std::vector<std::string_view> labels;
  labels.reserve(ranks_.size());
  for (const auto& [label, rank] : ranks_) {
    labels.push_back(label);
  }
  const std::vector<std::uint32_t> numbers = ranks_from(labels);
  pids_.resize(labels_ + 1);
  std::set<std::uint32_t> taken{0};
  std::size_t position = 0;
  for (auto& [label, rank] : ranks_) {
    // Work is tied to its process by pid, so two nodes' equal pids cannot both be kept.
    const std::uint32_t own = rank.pid.value_or(0);
    const std::uint32_t pid = take_number(taken, own);
    pids_[rank.index] = pid;
    out.on_process({.pid = pid,
                    .host = host_,
                    .rank = numbers.empty() ? std::nullopt : std::optional(numbers[position++]),
                    .program = rank.programs[own],
                    .world_size = world_size_});
  }
}

// Events may give ROCm's agent number, which counts CPUs too and so lies beyond the listed GPUs.
std::string Processes::amd_name_of(DeviceId ordinal) const {
  if (const auto listed = gpus_.find(ordinal); listed != gpus_.end()) {
    return amd::gpu_name(listed->second.name);
  }
  std::set<std::string_view> models;
  for (const auto& [id, gpu] : gpus_) {
    models.insert(gpu.name);
  }
  return amd::gpu_name(models.size() == 1 ? *models.begin() : "");
}

void Processes::deliver(Visitor& out, bool is_rocm) {
  deliver_processes(out);
  for (const auto& [id, ordinal] : ordinals_) {
    // PyTorch gives an AMD GPU's limits CUDA's names, but a compute unit is not an SM.
    const GpuDescription gpu =
        is_rocm ? GpuDescription{.name = amd_name_of(ordinal)} : gpus_[ordinal];
    out.on_device(gpu.as_device(id));
  }
}

}  // namespace utilyze::import::pytorch
