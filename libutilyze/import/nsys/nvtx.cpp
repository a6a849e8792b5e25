#include <algorithm>

#include "import/nsys/events.h"
#include "trace/losses.h"
#include "trace/vocabulary.h"

namespace utilyze::import::nsys {
namespace {

constexpr const char* kTable = "NVTX_EVENTS";

/// The other types name threads, categories and resources.
enum class Type : std::uint8_t { kOther, kMark, kRange, kLoneEnd, kDomain };

Type type_of(const Row& row) {
  switch (row.number("eventType").value_or(59)) {
    case 34:  // NvtxMark
    case 65:  // NvtxtMark
      return Type::kMark;
    case 35:  // NvtxPushRange
    case 37:  // NvtxStartRange
    case 59:  // NvtxPushPopRange
    case 60:  // NvtxStartEndRange
    case 70:  // NvtxtPushPopRange
    case 71:  // NvtxtStartEndRange
      return Type::kRange;
    case 36:  // NvtxPopRange
    case 38:  // NvtxEndRange
      return Type::kLoneEnd;
    case 75:  // NvtxDomainCreate
      return Type::kDomain;
    default:
      return Type::kOther;
  }
}

std::string_view name_in(Export& from, const Row& row) {
  const std::string_view text = from.string(row, "text");
  return text.empty() ? from.string(row, "textId") : text;
}

/// Each process numbers its own domains.
std::pair<std::uint32_t, std::int64_t> domain_key(const Row& row) {
  return {pid_in(row, "globalTid"), row.number("domainId").value_or(0)};
}

std::uint64_t thread_in(const Row& row) {
  return static_cast<std::uint64_t>(row.number("globalTid").value_or(0) & kIdMask);
}

void read_calls(Export& from, bool has_ranges) {
  std::set<std::uint32_t> pids;
  std::vector<std::tuple<std::uint64_t, std::optional<std::int64_t>, std::optional<std::int64_t>>>
      waits;
  from.database.each_row(kCalls, [&](const Row& row) {
    const std::optional<std::int64_t> start = row.number("start");
    const std::uint64_t correlation = from.machine.correlation(row, "globalTid");
    const std::string_view function = from.string(row, "nameId");
    from.events.see_call(function, correlation, start);
    if (has_ranges && correlation != 0 && launches_work(function)) {
      from.events.add(LaunchCall{0, correlation, thread_in(row)}, start, start);
    }
    if (is_wait(function, start, row.number("end"))) {
      pids.insert(pid_in(row, "globalTid"));
      waits.emplace_back(thread_in(row), start, row.number("end"));
    }
  });
  // A wait does not say whose GPU it is for.
  for (const auto& [thread, start, end] :
       std::span(waits).first(pids.size() == 1 ? waits.size() : 0)) {
    from.events.add(HostSample{.thread = thread, .waits = true}, start, end);
  }
}

}  // namespace

void read_nvtx(Export& from) {
  std::map<std::pair<std::uint32_t, std::int64_t>, std::string> domains;
  bool has_ranges = false;
  std::int64_t last = from.events.latest();
  from.database.each_row(kTable, [&](const Row& row) {
    last = std::max({last, row.number("start").value_or(last), row.number("end").value_or(last)});
    if (type_of(row) == Type::kDomain) {
      domains[domain_key(row)] = name_in(from, row);
    }
  });
  from.database.each_row(kTable, [&](const Row& row) {
    const Type type = type_of(row);
    const std::optional<std::int64_t> start = row.number("start");
    const std::optional<std::int64_t> end = row.number("end");
    const auto thread = thread_in(row);
    if (type == Type::kMark) {
      from.events.add(Mark{0, name_in(from, row), domains[domain_key(row)], thread}, start, start);
    } else if (type == Type::kRange) {
      has_ranges = true;
      const bool open = !end || (end == 0 && start > 0);  // Old exports write 0 for NULL.
      from.events.add(Range{0, 0, name_in(from, row), domains[domain_key(row)], thread, open},
                      start, open ? last : end);
    } else if (type == Type::kLoneEnd) {
      from.events.lose(loss::kUnpairedRanges);
    }
  });
  read_calls(from, has_ranges);
}

}  // namespace utilyze::import::nsys
