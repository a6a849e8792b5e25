// Prints migrations from a binary trace that is still being written.
#include <fmt/format.h>
#include <utilyze/reader.h>

#include <filesystem>
#include <iostream>
#include <thread>

#include "analysis/memory/page_store.h"
#include "base/file.h"
#include "import/common/record_handler.h"
#include "import/text/writer.h"
#include "report/units.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"
#include "utilyze/reading/commands.h"

namespace utilyze::commands {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{100};

std::string line_of(const UmMigration& record) {
  return fmt::format("{}  {:>5} -> {:<5} {:>18} {:>9}  {}\n", record.start, name_of(record.from),
                     name_of(record.to), hexadecimal(record.address), bytes(record.bytes),
                     name_of(record.cause));
}

}  // namespace

Status follow_migrations(const Options& options) {
  if (options.inputs.size() != 1 ||
      (options.format != Format::kText && options.format != Format::kJson)) {
    return Status::error("--follow takes one trace, and writes text or json");
  }
  const std::string& path = options.inputs.front();
  // The size of a file that is missing is the largest number, and opening it then says why.
  for (std::error_code error; std::filesystem::file_size(path, error) < trace::kFileHeaderSize;) {
    std::this_thread::sleep_for(kPollPeriod);
  }
  Result<TraceReader> reader = TraceReader::open(path);
  if (!reader.ok()) {
    return Status::error(reader.status().message() + "; --follow needs a binary trace");
  }
  const std::unique_ptr<Visitor> json =
      options.format == Format::kJson ? import::make_text_writer(std::cout) : nullptr;
  import::RecordHandler printer([&](const UmMigration& record) {
    if (options.address &&
        !analysis::pages_of(record.address, record.bytes).holds(*options.address)) {
      return;
    }
    if (json) {
      json->on_um_migration(record);
    } else {
      std::cout << line_of(record);
    }
  });
  while (true) {
    reader->read_all(printer);
    if (!std::cout.flush()) {
      return errno_status("cannot write to standard output");
    }
    if (reader->finished()) {
      return {};
    }
    std::this_thread::sleep_for(kPollPeriod);
    reader->refresh();
  }
}

}  // namespace utilyze::commands
