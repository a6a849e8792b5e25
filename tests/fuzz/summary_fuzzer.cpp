// A summary. Checksums would stop most changes to a whole file, so an input that is none is taken
// for a summary's body.
#include "findings/findings.h"
#include "fuzz/require.h"
#include "import/runs/summary_file.h"
#include "summary/encoding.h"
#include "summary/profile_sum.h"

namespace utilyze::fuzz {
namespace {

constexpr std::uint64_t kMaxMemory = 64U << 20U;

void try_as_body(std::uint32_t version, std::string_view body) {
  const Result<Profile> part = summary::decode(version, body, kMaxMemory, "input");
  if (!part.ok()) {
    require(!part.status().message().empty(), "a refusal gives its reason");
    return;
  }
  summary::ProfileSum sum;
  sum.add(*part);
  sum.add(*part);
  Profile twice = std::move(sum).take();
  require(summary::decode(2, summary::encode(twice), 16 * kMaxMemory, "again").ok(),
          "what was merged can be stored and read");
  twice.recording = {.has_summary = true, .has_gaps = body.size() % 2 == 0};
  for (const DeviceRow& device : with_findings(std::move(twice)).devices) {
    require(device.busy_ns <= device.span_ns, "a GPU is busy for no longer than its span");
  }
}

}  // namespace
}  // namespace utilyze::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(utilyze::fuzz::as_text(data, size));
  const auto file = utilyze::import::parse_summary("input", input);
  const auto body = file.ok() ? file->body() : utilyze::Result<std::string>(input);
  for (const std::uint32_t version : {1, 2}) {
    utilyze::fuzz::try_as_body(version, body.ok() ? *body : input);
  }
  return 0;
}
