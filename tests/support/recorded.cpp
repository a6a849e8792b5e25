#include "support/recorded.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "trace/writer.h"

namespace utilyze::test {

Recorded::Recorded(const std::string& path) {
  Result<TraceReader> reader = TraceReader::open(path);
  if (!reader.ok()) {
    throw std::runtime_error(reader.status().message());
  }
  reader->read_all(*this);
}

void Recorded::own(std::span<const MetricValue>& metrics) {
  std::vector<MetricValue>& copy = metrics_.emplace_back(metrics.begin(), metrics.end());
  for (MetricValue& metric : copy) {
    own(metric.key);
  }
  metrics = copy;
}

std::map<std::string, std::int64_t> Recorded::losses() const {
  std::map<std::string, std::int64_t> sums;
  for (const Loss& loss : all<Loss>()) {
    std::int64_t& sum = sums[std::string(loss.kind)];
    sum = loss.count && sum >= 0 ? sum + static_cast<std::int64_t>(*loss.count) : -1;
  }
  return sums;
}

std::vector<std::string> Recorded::notices() const {
  std::vector<std::string> codes;
  for (const Notice& notice : all<Notice>()) {
    codes.push_back(std::string(notice.source) + "/" + std::string(notice.code));
  }
  return codes;
}

double value_of(std::span<const MetricValue> metrics, std::string_view key) {
  const auto found = std::ranges::find(metrics, key, &MetricValue::key);
  return found == metrics.end() ? NAN : found->value;
}

std::string encode(const std::function<void(Visitor&, const std::function<void()>&)>& fill) {
  std::string bytes;
  trace::Writer writer([&](const trace::EncodedBytes& chunk) {
    bytes += chunk.bytes;
    return std::nullopt;
  });
  fill(writer.records(), [&] { writer.flush(); });
  writer.finish();
  return bytes;
}

}  // namespace utilyze::test
