#include "utilyze/reading/follow.h"

#include <fmt/format.h>
#include <utilyze/reader.h>

#include <filesystem>
#include <thread>

#include "analysis/memory/page_model.h"
#include "base/file.h"
#include "import/text/writer.h"
#include "report/units.h"
#include "trace/chunk.h"
#include "trace/vocabulary.h"

namespace utilyze::commands {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{100};

class MigrationPrinter : public Visitor {
 public:
  MigrationPrinter(bool as_json, std::optional<std::uint64_t> address, std::ostream& out)
      : json_(as_json ? import::make_text_writer(out) : nullptr), address_(address), out_(out) {}

  void on_um_migration(const UmMigration& record) override {
    if (address_ && !analysis::pages_of(record.address, record.bytes).holds(*address_)) {
      return;
    }
    if (json_) {
      json_->on_um_migration(record);
    } else {
      out_ << fmt::format("{}  {:>5} -> {:<5} {:>18} {:>9}  {}\n", record.start,
                          name_of(record.from), name_of(record.to), hexadecimal(record.address),
                          bytes(record.bytes), name_of(record.cause));
    }
  }

 private:
  std::unique_ptr<Visitor> json_;
  std::optional<std::uint64_t> address_;
  std::ostream& out_;
};

}  // namespace

Status follow_migrations(const std::string& path, bool as_json,
                         std::optional<std::uint64_t> address, std::ostream& out) {
  // The size of a file that is missing is the largest number, and opening it then says why.
  for (std::error_code error; std::filesystem::file_size(path, error) < trace::kFileHeaderSize;) {
    std::this_thread::sleep_for(kPollPeriod);
  }
  Result<TraceReader> reader = TraceReader::open(path);
  if (!reader.ok()) {
    return Status::error(reader.status().message() + "; --follow needs a binary trace");
  }
  MigrationPrinter printer(as_json, address, out);
  while (true) {
    reader->read_all(printer);
    if (!out.flush()) {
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
