#include "analysis/stream/first_times.h"

#include <algorithm>

namespace utilyze::analysis {
namespace {

struct Earliest : Visitor {
  void on_kernel(const Kernel& record) override { lower(times.work, record); }
  void on_copy(const Copy& record) override { lower(times.work, record); }
  void on_memset(const Memset& record) override { lower(times.work, record); }
  void on_burst(const Burst& record) override {
    if (record.outside) {
      lower(times.work, record);
    }
  }
  void on_um_migration(const UmMigration& record) override { lower(times.other, record); }
  void on_range(const Range& record) override { lower(times.other, record); }

  template <class Record>
  static void lower(Time& earliest, const Record& record) {
    if (has_times(record.start, record.end)) {
      earliest = std::min(earliest, record.start);
    }
  }

  FirstTimes times;
};

}  // namespace

FirstTimes first_times_of(TraceReader& reader) {
  Earliest earliest;
  reader.rewind();
  while (reader.horizon() < earliest.times.work && reader.read_next(earliest)) {
  }
  reader.rewind();
  return earliest.times;
}

}  // namespace utilyze::analysis
