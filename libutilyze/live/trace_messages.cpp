#include "live/trace_messages.h"

#include <algorithm>
#include <type_traits>

namespace utilyze::live {
namespace {

/// Writes values or reads them back, so that each struct's members are listed once.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : unread_(bytes) {}

  template <class... Values>
  void operator()(Values&... values) {
    (carry(values), ...);
  }

  std::string written;

 private:
  void carry_bytes(char* bytes, std::size_t count) {
    if (unread_) {
      unread_->remove_prefix(unread_->copy(bytes, count));
    } else {
      written.append(bytes, count);
    }
  }

  template <class Sequence>
  void carry_size(Sequence& sequence) {
    std::size_t size = sequence.size();
    carry(size);
    sequence.resize(size);
  }

  template <class Plain>
    requires std::is_trivially_copyable_v<Plain>
  void carry(Plain& value) {
    carry_bytes(reinterpret_cast<char*>(&value), sizeof value);
  }

  void carry(std::string& text) {
    carry_size(text);
    carry_bytes(text.data(), text.size());
  }

  template <class Item>
  void carry(std::vector<Item>& items) {
    carry_size(items);
    std::ranges::for_each(items, std::ref(*this));
  }

  void carry(std::optional<Readings>& readings) {
    bool is_there = readings.has_value();
    carry(is_there);
    if (is_there) {
      std::ranges::for_each(readings ? *readings : readings.emplace(), std::ref(*this));
    }
  }

  void carry(Reading& r) { (*this)(r.value, r.reason); }
  void carry(GpuQuestion& q) { (*this)(q.uuids, q.shared_until, q.wants_work); }
  void carry(TraceQuestion& q) { (*this)(q.now, q.interval, q.kernels, q.gpus); }

  void carry(RecentLoop& l) {
    (*this)(l.pid, l.kind, l.source, l.count, l.median_ns, l.p95_ns, l.flops_pct, l.why_no_flops,
            l.window);
  }

  void carry(RecentKernel& k) {
    (*this)(k.pid, k.name, k.short_name, k.timing.count, k.timing.total_ns, k.timing.median_ns,
            k.window);
    for (const Field field : kKernelFields) {
      std::optional<Value> value = k.counters[kFields.at(field).name];
      carry(value);
      k.counters.set(kFields.at(field).name, value);
    }
  }

  void carry(GpuAnswer& a) {
    (*this)(a.uuid, a.counters, a.no_counters, a.window, a.loops, a.kernels, a.has_measured_kernels,
            a.lacks_names);
  }

  void carry(TraceAnswer& a) {
    (*this)(a.asked_at, a.cpu_ns, a.problem, a.path, a.work_losses, a.gpus);
  }

  std::optional<std::string_view> unread_;
};

template <class Value>
std::string to_bytes(Value& value) {
  Archive archive;
  archive(value);
  return std::move(archive.written);
}

template <class Value>
Value from_bytes(std::string_view bytes) {
  Value value;
  Archive{bytes}(value);
  return value;
}

}  // namespace

const GpuAnswer* TraceAnswer::about(const std::string& uuid) const {
  const auto found = std::ranges::find(gpus, uuid, &GpuAnswer::uuid);
  return found == gpus.end() ? nullptr : &*found;
}

std::string encode(TraceQuestion question) { return to_bytes(question); }
std::string encode(TraceAnswer answer) { return to_bytes(answer); }
TraceQuestion decode_question(std::string_view bytes) { return from_bytes<TraceQuestion>(bytes); }
TraceAnswer decode_answer(std::string_view bytes) { return from_bytes<TraceAnswer>(bytes); }

}  // namespace utilyze::live
