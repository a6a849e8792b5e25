#include "import/input.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "import/input_stream.h"
#include "import/text_reader.h"
#include "trace/chunk.h"
#include "trace/writer.h"

namespace utilyze::import {
namespace {

namespace fs = std::filesystem;

/// Status::code() for a file that is no kind of trace, as opposed to a broken one.
constexpr int kNotATrace = -1;

using Importer = Status (*)(InputStream&, Visitor&);

Status convert(InputStream& in, Importer importer, const trace::File& to) {
  Status written;
  trace::Writer writer([&](const trace::EncodedBytes& chunk) {
    if (written.ok()) {
      written = trace::write_all(to.descriptor(), chunk.bytes);
    }
    return std::nullopt;
  });
  UTILYZE_TRY(importer(in, writer.records()));
  writer.finish();
  return written;
}

Status copy(InputStream& in, const trace::File& to) {
  for (std::string_view block = in.peek(); !block.empty(); block = in.peek()) {
    UTILYZE_TRY(trace::write_all(to.descriptor(), block));
    in.consume(block.size());
  }
  return in.status();
}

bool is_binary_trace(std::string_view head) {
  return !head.empty() && trace::kFileMagic.starts_with(head.substr(0, trace::kFileMagic.size()));
}

Result<Importer> choose_importer(InputStream& in) {
  if (in.peek().starts_with("\xef\xbb\xbf")) {
    in.consume(3);
  }
  std::string_view head = in.peek();
  if (head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff")) {
    return Status::error("the file is UTF-16 text; save it as UTF-8");
  }
  if (head.starts_with("\x89UTZ")) {
    return Status::error("the trace was damaged by a transfer in text mode; copy it as binary");
  }
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (head.empty()) {
    UTILYZE_TRY(in.status());
    return Status::error("the file is empty", kNotATrace);
  }
  if (head.starts_with('{') && head.find("\"type\"") != std::string_view::npos) {
    return Importer{read_text_form};
  }
  return Status::error("not a utilyze trace, in binary or text form", kNotATrace);
}

/// The file itself if it can be read in place, otherwise a binary trace of it in memory.
Result<trace::File> as_binary_trace(trace::File file) {
  if (is_binary_trace(file.read_at(0, trace::kFileMagic.size()))) {
    return file;
  }
  trace::File memory(memfd_create("utilyze", MFD_CLOEXEC));
  if (memory.descriptor() < 0) {
    return trace::errno_status("memfd_create");
  }
  InputStream in(std::move(file));
  if (is_binary_trace(in.peek())) {
    UTILYZE_TRY(copy(in, memory));
  } else {
    const Result<Importer> importer = choose_importer(in);
    UTILYZE_TRY(importer.status());
    UTILYZE_TRY(convert(in, *importer, memory));
  }
  return memory;
}

Result<std::vector<std::string>> files_in(const std::string& directory) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code unknown; entry->is_regular_file(unknown)) {
      files.push_back(entry->path());
    }
  }
  if (error) {
    return Status::error(directory + ": " + error.message());
  }
  std::ranges::sort(files);
  return files;
}

class InputList {
 public:
  explicit InputList(std::vector<std::string>& warnings) : warnings_(warnings) {}

  Status add_file(const std::string& path) {
    if (struct stat info{};
        stat(path.c_str(), &info) == 0 && !seen_.emplace(info.st_dev, info.st_ino).second) {
      warnings_.push_back(path + " is named twice; it counts once");
      return {};
    }
    Result<TraceReader> reader = open_input(path);
    UTILYZE_TRY(reader.status());
    inputs.push_back({path, std::move(*reader)});
    return {};
  }

  Status add_directory(const std::string& path) {
    const Result<std::vector<std::string>> files = files_in(path);
    UTILYZE_TRY(files.status());
    bool any = false;
    for (const std::string& file : *files) {
      Status added = add_file(file);
      any = any || added.ok();
      if (added.code() == kNotATrace) {
        warnings_.push_back("passed over " + added.message());
      } else if (!added.ok()) {
        return added;
      }
    }
    return any ? Status() : Status::error(path + ": the directory holds no trace");
  }

  std::vector<Input> inputs;

 private:
  std::vector<std::string>& warnings_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

Result<TraceReader> open_input(const std::string& path) {
  Result<trace::File> file = trace::File::open(path, O_RDONLY);
  UTILYZE_TRY(file.status());
  Result<trace::File> binary = as_binary_trace(std::move(*file));
  if (!binary.ok()) {
    return Status::error(path + ": " + binary.status().message(), binary.status().code());
  }
  return TraceReader::adopt(binary->release(), path);
}

Result<std::vector<Input>> open_inputs(const std::vector<std::string>& paths,
                                       std::vector<std::string>& warnings) {
  InputList list(warnings);
  for (const std::string& path : paths) {
    std::error_code unknown;
    UTILYZE_TRY(fs::is_directory(path, unknown) ? list.add_directory(path) : list.add_file(path));
  }
  return std::move(list.inputs);
}

}  // namespace utilyze::import
