// The interface of everything that gathers records in the injected library.
#pragma once

#include <utilyze/records.h>
#include <utilyze/status.h>

#include "base/pinned.h"
#include "capture/core/context_table.h"

namespace utilyze::capture {

/// The session passes each event to all of its collectors, in the order of its list. A collector
/// overrides the events that it needs. It must be thread-safe, and it is never destroyed.
class Collector : Pinned {
 public:
  virtual ~Collector() = default;

  /// Called when the session has subscribed to CUPTI. An error means that nothing at all can be
  /// recorded. A collector that fails alone writes a notice and returns success.
  virtual Status start() { return {}; }

  /// A burst is over, and its records are in. The collector must not call CUPTI, or cost the
  /// application anything, until start() is called again. Contexts are then reported anew.
  virtual void rest() {}

  /// The application asks for a device's primary context, which may take a while to create.
  virtual void context_requested(DeviceId /*device*/) {}

  /// Called inside CUPTI's resource callbacks, where flushing is not allowed.
  virtual void context_created(const NewContext& /*created*/) {}
  virtual void context_ending(const EndingContext& /*ending*/) {}

  /// The recording window opens or closes. Calls never overlap, and the state's lock is held.
  virtual void set_recording(bool /*on*/) {}

  /// Called about 40 times a second, on the thread that decodes activity buffers.
  virtual void tick() {}

  /// Returns once the records of the work that has ended are with the recorder. A collector that
  /// writes in tick() need not override it. False if some of that work is still missing.
  virtual bool catch_up() { return true; }

  /// The application begins a block, of which it will want a report of its own.
  virtual void block_begins() {}

  /// Writes the last records. Called once, at exit, and must return within a bounded time.
  virtual void finish() {}
};

}  // namespace utilyze::capture
