// The command line of utilyze-report.
#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <iostream>

#include "utilyze-report/commands.h"

namespace {

namespace commands = utilyze::commands;

constexpr int kFine = 0;
constexpr int kBadUsageOrInput = 2;

constexpr const char* kFooter =
    R"(A TRACE is a binary trace, its text form, an Nsight Systems SQLite export or a PyTorch profiler
trace, gzipped or not, or a directory of them.

Examples:
  CUDA_INJECTION64_PATH=libutilyze.so ./app && utilyze-report trace.bin
  utilyze-report traces/ --format json -o report.json
  utilyze-report memory trace.bin --address 0x7f0000001000
  utilyze-report export trace.bin --to perfetto -o trace.pftrace
  utilyze-report dump trace.bin | grep um_fault

Exit status: 0 fine (also for a cut-off trace, with a warning), 2 bad usage or unreadable input.)";

/// A job's directory can hold more traces than the default limit of 1024 open files.
void raise_open_file_limit() {
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

std::uint64_t parse_address(const std::string& text) {
  const std::size_t prefix = text.starts_with("0x") || text.starts_with("0X") ? 2 : 0;
  std::uint64_t address = 0;
  const auto [end, error] = std::from_chars(&text[prefix], text.data() + text.size(), address, 16);
  if (error != std::errc() || *end != '\0') {
    throw CLI::ValidationError("--address", text + " is not a hexadecimal address");
  }
  return address;
}

int run(int argc, char** argv) {
  commands::Options options;
  CLI::App app("Says how much of the GPU each kernel really used.", "utilyze-report");
  app.footer(kFooter);
  app.set_version_flag("--version", "utilyze-report " UTILYZE_VERSION);
  app.require_subcommand(0, 1);
  const auto add_output = [&](CLI::App& command) {
    return command.add_option("-o,--output", options.output, "Write to this file")
        ->type_name("FILE");
  };
  const auto add_inputs = [&](CLI::App& command) {
    return command.add_option("TRACE", options.inputs, "What to read")->type_name("");
  };

  const auto add_layout = [&](CLI::App& command, const std::vector<std::string>& formats) {
    command.add_option("--format", options.format, "How to write the report")
        ->check(CLI::IsMember(formats))
        ->capture_default_str();
    command.add_option("--top", options.top, "Rows to list in a table; 0 for all")
        ->check(CLI::Range(0, 1'000'000'000).description(""))
        ->capture_default_str();
  };

  add_inputs(app);
  add_layout(app, {"text", "json", "html"});
  add_output(app);

  CLI::App& memory = *app.add_subcommand("memory", "Report on unified memory, page by page");
  add_inputs(memory)->required();
  add_layout(memory, {"text", "json", "csv", "markdown", "html"});
  memory
      .add_option_function<std::string>(
          "--address", [&](const std::string& text) { options.address = parse_address(text); },
          "Show the history of the page at this address")
      ->type_name("HEX");
  memory.add_flag("--follow", options.follow, "Print migrations as they reach a growing trace")
      ->excludes(add_output(memory));

  CLI::App& exporter = *app.add_subcommand("export", "Write the records for Perfetto or SQLite");
  add_inputs(exporter)->required();
  exporter.add_option("--to", options.export_format, "What will read the file")
      ->check(CLI::IsMember({"perfetto", "sqlite"}))
      ->required();
  add_output(exporter)->required();

  CLI::App& dump = *app.add_subcommand("dump", "Print a trace's records as JSON Lines");
  add_inputs(dump)->required()->expected(1);
  add_output(dump);

  CLI::App& convert = *app.add_subcommand("convert", "Write any TRACE as a binary trace");
  add_inputs(convert)->required()->expected(1);
  add_output(convert)->required();

  try {
    app.parse(argc, argv);
    if (options.inputs.empty()) {
      throw CLI::RequiredError("A TRACE");
    }
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    commands::complain(std::string(error.what()) + "; see --help");
    return kBadUsageOrInput;
  }

  raise_open_file_limit();
  auto* command = &commands::report;
  if (memory.parsed()) {
    command = commands::memory;
  } else if (exporter.parsed()) {
    command = commands::export_records;
  } else if (dump.parsed()) {
    command = commands::dump;
  } else if (convert.parsed()) {
    command = commands::convert;
  }
  const utilyze::Status status = command(options);
  if (!status.ok()) {
    commands::complain(status.message());
  }
  return status.ok() ? kFine : kBadUsageOrInput;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::ios::sync_with_stdio(false);
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "utilyze-report: " << error.what() << '\n';
    return kBadUsageOrInput;
  }
}
