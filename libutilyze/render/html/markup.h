// The HTML itself: a page's frame, and tables that can be read without its script.
#pragma once

#include <cstddef>
#include <ostream>
#include <string_view>

#include "render/format/document.h"

namespace utilyze::render {

/// `warning` becomes a banner at the top of the page, unless it is empty.
void begin_page(std::string_view title, std::string_view warning, std::ostream& out);

/// Leaves out the rows, and says so, that would take the tables beyond about `max_bytes`.
void write_sections(const Document& document, std::size_t max_bytes, std::ostream& out);

/// For the page's script to read. `text`, which must not contain "<", may be empty for none.
void write_data(std::string_view id, std::string_view type, std::string_view text,
                std::ostream& out);

void end_page(std::ostream& out);

}  // namespace utilyze::render
