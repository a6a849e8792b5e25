// One event of a PyTorch profiler trace as a record, and the stream and times that it lacks.
#pragma once

#include <utilyze/records.h>

#include <string>
#include <utility>

#include "import/common/chrome_json.h"

namespace utilyze::import::pytorch {

/// kOther includes synchronisation and GPU annotations: they are on a GPU's rows, but are not work.
enum class Category : std::uint8_t { kOther, kKernel, kCopy, kMemset, kAnnotation, kHost };

Category category_of(const chrome::Fields& event);
Shape shape_of(const chrome::Fields& event);
Copy copy_of(const chrome::Fields& event);

/// What PyTorch says of a communication kernel, from 2.2 on.
std::optional<Collective> collective_of(const chrome::Fields& event);

/// The start and the end, in nanoseconds on the profiler's clock.
std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> times_of(
    const chrome::Fields& event);

/// 0 if it is unknown.
std::uint64_t stream_of(const chrome::Fields& event);

/// From an element of "deviceProperties", without its id and name.
Device limits_of(const chrome::Fields& properties);

/// An operator's inputs as a Frame has them. Empty unless the trace was made with record_shapes.
std::string inputs_of(const chrome::Fields& event);

}  // namespace utilyze::import::pytorch
