// The text form and PyTorch's JSON, from the guess at a file's format to the analysis.
#include "fuzz/harness.h"
#include "fuzz/require.h"
#include "trace/chunk.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace fuzz = utilyze::fuzz;
  const std::string_view bytes = fuzz::as_text(data, size);
  if (bytes.starts_with(utilyze::trace::kFileMagic.front())) {
    return -1;  // The binary form holds values that the text form cannot, and has its own target.
  }
  auto reader = fuzz::open_bytes(bytes);
  if (reader.ok()) {
    const std::string dump = fuzz::sorted_dump(*reader);
    auto again = fuzz::open_bytes(dump);
    fuzz::require(again.ok(), "a dump can be read: " + again.status().message());
    fuzz::require(fuzz::sorted_dump(*again) == dump, "dump then convert loses nothing");
    fuzz::analyse(*reader);
  }
  return 0;
}
