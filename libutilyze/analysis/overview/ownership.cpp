#include "analysis/overview/ownership.h"

#include <numeric>

#include "analysis/memory/page_store.h"

namespace utilyze::analysis {
namespace {

/// A trace's position, and a page's number without its lowest bits.
using BandKey = std::pair<std::size_t, std::uint64_t>;

/// Finds the narrowest bands of which few enough cover all the pages that get a holder.
class ExtentPass : public SecondPass {
 public:
  explicit ExtentPass(std::size_t most_bands)
      : most_bands_(std::max(most_bands, OwnershipOverview::kMaxTraces)) {}

  void on_kernel(const Kernel& record) override { extend(record.start, record.end); }
  void on_copy(const Copy& record) override { extend(record.start, record.end); }
  void on_memset(const Memset& record) override { extend(record.start, record.end); }
  void on_um_migration(const UmMigration& record) override {
    add(record);
    extend(record.start, record.end);
  }
  void on_um_remote_map(const UmRemoteMap& record) override {
    if (record.holder != Processor{}) {
      add(record);
    }
  }

  std::set<BandKey> bands;
  std::set<std::size_t> traces;
  unsigned shift = 0;
  Period period{kEndOfTime, 0};
  bool traces_left_out = false;

 private:
  void extend(Time start, Time end) {
    period.end = has_times(start, end) ? std::max(period.end, end) : period.end;
  }

  template <class Record>
  void add(const Record& record) {
    if (record.address == 0 || !has_times(record.start, record.start)) {
      return;
    }
    if (traces.size() == OwnershipOverview::kMaxTraces && !traces.contains(trace())) {
      traces_left_out = true;
      return;
    }
    traces.insert(trace());
    // The holder that the last event leaves needs some time in which to be seen.
    period = {std::min(period.start, record.start), std::max(period.end, record.start + 1)};
    const PageRange pages = pages_of(record.address, record.bytes);
    while ((pages.end - pages.first) >> shift > most_bands_) {
      widen();
    }
    for (std::uint64_t band = pages.first >> shift; band <= (pages.end - 1) >> shift; ++band) {
      bands.emplace(trace(), band);
    }
    while (bands.size() > most_bands_) {
      widen();
    }
  }

  void widen() {
    std::set<BandKey> wider;
    for (const auto& [index, band] : bands) {
      wider.emplace(index, band / 2);
    }
    bands = std::move(wider);
    ++shift;
  }

  std::size_t most_bands_;
};

class OwnershipPass : public SecondPass {
 public:
  OwnershipPass(OwnershipOverview& out, const ExtentPass& extent) : out_(out), extent_(extent) {
    for (const BandKey& key : extent.bands) {
      bands_[key].track = out.holdings.add_track();
      out.bands.push_back({key.first, key.second << extent.shift});
    }
  }

  void on_um_migration(const UmMigration& record) override {
    add({record.start, UmEventKind::kMigration, record.address, record.bytes, record.to});
  }
  void on_um_remote_map(const UmRemoteMap& record) override {
    if (record.holder != Processor{}) {
      add({record.start, UmEventKind::kRemoteMap, record.address, record.bytes, record.holder});
    }
  }
  void on_um_allocation(const UmAllocation& record) override {
    add({record.start, UmEventKind::kAllocation, record.address, record.bytes});
  }
  void on_um_free(const UmFree& record) override {
    add({record.start, UmEventKind::kFree, record.address});
  }

  void finish() {
    for (auto& [key, band] : bands_) {
      settle(band, out_.period.end);
    }
  }

 protected:
  bool advance(Time horizon) override {
    events_.take_before(horizon, [&](const Event& event) { replay(event); });
    return horizon <= out_.period.end;
  }

 private:
  struct Event {
    Time start = 0;
    UmEventKind kind = UmEventKind::kMigration;
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    Processor holder{};
    std::size_t trace = 0;

    [[nodiscard]] std::pair<Time, UmEventKind> order() const { return {start, kind}; }
  };
  struct Band {
    std::size_t track = 0;
    Time since = 0;
    std::uint64_t migrations = 0;
    std::vector<std::uint64_t> pages;  // By position in the overview's processors.
  };
  struct AddressSpace {
    IntervalMap<std::optional<std::uint32_t>> holders;
    std::map<std::uint64_t, std::uint64_t> allocations;
  };

  void add(Event event) {
    if (event.address != 0 && has_times(event.start, event.start) &&
        extent_.traces.contains(trace())) {
      event.holder = in_report(event.holder);
      event.trace = trace();
      events_.push(event);
    }
  }

  void replay(const Event& event) {
    std::map<std::uint64_t, std::uint64_t>& allocations = spaces_[event.trace].allocations;
    if (event.kind == UmEventKind::kAllocation) {
      allocations[event.address] = event.bytes;
      // A page that it only partly covers may hold a neighbour, whose place is still known.
      const std::uint64_t end = event.address + std::min(event.bytes, ~event.address);
      give(event, {(event.address - 1) / kPageBytes + 1, end / kPageBytes});
    } else if (event.kind != UmEventKind::kFree) {
      give(event, pages_of(event.address, event.bytes));
    } else if (const auto freed = allocations.extract(event.address)) {
      give(event, pages_of(event.address, freed.mapped()));
    }
  }

  std::optional<std::uint32_t> position_of(Processor processor) {
    if (processor == Processor{}) {
      return std::nullopt;
    }
    std::vector<Processor>& all = out_.processors;
    const auto position =
        static_cast<std::uint32_t>(std::ranges::find(all, processor) - all.begin());
    if (position == all.size()) {
      all.push_back(processor);
    }
    return position;
  }

  /// Gives the pages of `range` to the event's holder, which may be unknown.
  void give(const Event& event, PageRange range) {
    const std::optional<std::uint32_t> taker = position_of(event.holder);
    for (auto entry = bands_.lower_bound({event.trace, range.first >> extent_.shift});
         entry != bands_.end() && entry->first.first == event.trace; ++entry) {
      Band& band = entry->second;
      const std::uint64_t first_page = out_.bands[band.track].first_page;
      const std::uint64_t first = std::max(range.first, first_page);
      const std::uint64_t end = std::min(range.end, first_page + out_.pages_per_band);
      if (first >= end) {
        break;
      }
      settle(band, event.start);
      band.migrations += event.kind == UmEventKind::kMigration ? 1 : 0;
      band.pages.resize(out_.processors.size());
      spaces_[event.trace].holders.assign(
          first, end, taker, [&](std::uint64_t from, std::uint64_t to, const auto& holder) {
            if (holder) {
              band.pages[*holder] -= to - from;
            }
          });
      if (taker) {
        band.pages[*taker] += end - first;
      }
    }
  }

  /// Notes how the band has been held since it last changed.
  void settle(Band& band, Time now) {
    const Time start = std::max(std::exchange(band.since, now), out_.period.start);
    const Time end = std::min(now, out_.period.end);
    const std::uint64_t known = std::reduce(band.pages.begin(), band.pages.end());
    if (now < out_.period.start || known == 0) {
      band.migrations = 0;
    } else if (start < end) {
      Holding holding{start, end, std::exchange(band.migrations, 0), {}};
      for (const std::uint64_t pages : band.pages) {
        holding.page_ns.push_back(static_cast<double>(pages) * static_cast<double>(end - start));
      }
      out_.holdings.add(band.track, std::move(holding));
      std::uint64_t& peak = out_.bands[band.track].peak_pages;
      peak = std::max(peak, known);
    }
  }

  OwnershipOverview& out_;
  const ExtentPass& extent_;
  TimeQueue<Event> events_;
  std::map<BandKey, Band> bands_;
  std::map<std::size_t, AddressSpace> spaces_;
};

}  // namespace

void Holding::absorb(const Holding& later) {
  end = later.end;
  migrations += later.migrations;
  page_ns.resize(std::max(page_ns.size(), later.page_ns.size()));
  for (std::size_t position = 0; position < later.page_ns.size(); ++position) {
    page_ns[position] += later.page_ns[position];
  }
}

OwnershipOverview ownership_overview(const AnalysedTraces& traces, Period period,
                                     const OwnershipLimits& limits) {
  ExtentPass extent(limits.bands);
  extent.read(traces);
  OwnershipOverview overview{Tracks<Holding>(limits.holdings)};
  overview.period = {std::max(period.start, extent.period.start),
                     std::min(period.end, extent.period.end)};
  if (overview.period.start < overview.period.end) {
    overview.pages_per_band = std::uint64_t{1} << extent.shift;
    overview.traces_left_out = extent.traces_left_out;
    OwnershipPass pass(overview, extent);
    pass.read(traces);
    pass.finish();
  }
  return overview;
}

}  // namespace utilyze::analysis
