// Recognises files that are often taken for traces, but that cannot be read.
#pragma once

#include "import/formats.h"

namespace utilyze::import {

/// Fails with kNotATrace, the kind of file and what to do instead, if it is one of them.
Status refuse_if_foreign(const Source& source);

/// Whether a file that begins with `head` is a JSON report or a baseline of utilyze-report.
bool is_saved_report(std::string_view head);

}  // namespace utilyze::import
