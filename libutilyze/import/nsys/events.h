// The event tables of an Nsight Systems export, one function for each family.
#pragma once

#include <set>

#include "import/common/event_spool.h"
#include "import/nsys/machine.h"

namespace utilyze::import::nsys {

/// What the readers of the tables share.
struct Export {
  explicit Export(Database& opened) : database(opened), machine(opened) {}

  /// The text in `column`, or the entry of StringIds that it refers to; otherwise empty.
  std::string_view string(const Row& row, std::string_view column) {
    const std::optional<std::int64_t> id = row.number(column);
    return id ? database.look_up("StringIds", "id", *id) : row.text(column);
  }

  Database& database;
  Machine machine;
  EventSpool events;
  std::set<std::uint32_t> unified_memory_pids;
  bool migrated_on_fault = false;
  std::uint64_t opaque_graphs = 0;  ///< Launches of CUDA graphs whose kernels were not recorded.
};

/// Kernels, graphs, memsets and copies. The table of copies holds the migrations too.
void read_work(Export& from);

/// `row` is a copy whose kind is one of the three of a migration.
void read_migration(Export& from, const Row& row);

/// Faults, and managed allocations and frees.
void read_unified_memory(Export& from);

/// Ranges and marks, and the host's calls: its waits, and the launches that place work in ranges.
/// Call it last: a range that was left open ends with the last event.
void read_nvtx(Export& from);

/// The losses and warnings that Nsight Systems itself reported.
void deliver_diagnostics(Export& from, Visitor& out);

/// Whether the export lists this option of the recording as false.
bool was_switched_off(Database& database, std::string_view setting);

}  // namespace utilyze::import::nsys
