// Prints migrations from a binary trace that is still being written.
#include <fmt/format.h>
#include <utilyze/reader.h>

#include <filesystem>
#include <iostream>
#include <thread>

#include "analysis/memory/page_model.h"
#include "base/file.h"
#include "import/text/writer.h"
#include "report/units.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"
#include "utilyze/reading/commands.h"

namespace utilyze::commands {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{100};

class MigrationPrinter : public Visitor {
 public:
  explicit MigrationPrinter(const Options& options)
      : json_(options.format == Format::kJson ? import::make_text_writer(std::cout) : nullptr),
        address_(options.address) {}

  void on_um_migration(const UmMigration& record) override {
    if (address_ && !analysis::pages_of(record.address, record.bytes).holds(*address_)) {
      return;
    }
    if (json_) {
      json_->on_um_migration(record);
    } else {
      std::cout << fmt::format("{}  {:>5} -> {:<5} {:>18} {:>9}  {}\n", record.start,
                               name_of(record.from), name_of(record.to),
                               hexadecimal(record.address), bytes(record.bytes),
                               name_of(record.cause));
    }
  }

 private:
  std::unique_ptr<Visitor> json_;
  std::optional<std::uint64_t> address_;
};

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
  MigrationPrinter printer(options);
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
