// A summary. Checksums would stop most changes to a whole file, so an input that is none is taken
// for a summary's body.
#include "analysis/summary/summary.h"
#include "fuzz/require.h"
#include "import/runs/summary_file.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using utilyze::analysis::Summary;
  using utilyze::fuzz::require;
  constexpr std::uint64_t kMaxMemory = 64U << 20U;

  const std::string input(utilyze::fuzz::as_text(data, size));
  const auto file = utilyze::import::parse_summary("input", input);
  const auto body = file.ok() ? file->body() : utilyze::Result<std::string>(input);
  const auto summary = Summary::decode(body.ok() ? *body : input, kMaxMemory, "input");
  if (!summary.ok()) {
    require(!summary.status().message().empty(), "a refusal gives its reason");
    return 0;
  }
  Summary twice;
  twice.add(*summary);
  twice.add(*summary);
  for (const utilyze::DeviceRow& device : twice.report({}, size % 2 == 0).devices) {
    require(device.busy_ns <= device.span_ns, "a GPU is busy for no longer than its span");
  }
  require(Summary::decode(twice.encode(), 16 * kMaxMemory, "again").ok(),
          "what was merged can be stored and read");
  return 0;
}
