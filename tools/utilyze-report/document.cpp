#include "utilyze-report/document.h"

#include <algorithm>

#include "trace/text.h"
#include "utilyze-report/units.h"

namespace utilyze::render {
namespace {

Section shortened(Section section, std::size_t top) {
  if (top != 0 && section.rows.size() > top + 1) {
    section.notes.insert(section.notes.begin(), "and " + grouped(section.rows.size() - top - 1) +
                                                    " more; --top 0 lists all");
    section.rows.erase(section.rows.begin() + static_cast<std::ptrdiff_t>(top) + 1,
                       section.rows.end());
  }
  return section;
}

/// Numeric character references are plain text in Markdown.
std::string escaped(std::string_view text, std::string_view special) {
  std::string out;
  for (const char letter : trace::printable(text)) {
    out += special.find(letter) == std::string_view::npos ? std::string(1, letter)
                                                          : "&#" + std::to_string(letter) + ";";
  }
  return out;
}

std::string for_markdown(std::string_view text) { return escaped(text, "&<>|\\`*_[]~#@$"); }

std::string for_csv(std::string_view text) {
  // A spreadsheet would run a cell that begins like a formula.
  std::string out = text.find_first_of("=+-@") == 0 && text != "-" ? "\"'" : "\"";
  for (const char letter : trace::printable(text)) {
    out.append(letter == '"' ? 2 : 1, letter);
  }
  return out + '"';
}

}  // namespace

std::size_t word_columns(const Section& section) {
  const std::vector<Entry>& row = section.rows.back();
  return std::ranges::find_if(
             row, [](const Entry& entry) { return entry.number || entry.text == "-"; }) -
         row.begin();
}

void write_as_text(const Document& document, std::size_t top, Page& page) {
  for (const Section& whole : document) {
    const Section section = shortened(whole, top);
    if (&whole != &document.front()) {
      page.blank_line();
    }
    page.paragraph(section.title, Tone::kHeading);
    std::vector<TableRow> rows;
    for (const std::vector<Entry>& entries : section.rows) {
      TableRow& row = rows.emplace_back();
      std::ranges::transform(entries, std::back_inserter(row), &Entry::text);
    }
    if (!rows.empty()) {
      page.table(std::move(rows), word_columns(section));
    }
    for (const std::string& note : section.notes) {
      page.paragraph(note, Tone::kPlain, 2);
    }
  }
}

void write_as_markdown(const Document& document, std::size_t top, std::ostream& out) {
  for (const Section& whole : document) {
    const Section section = shortened(whole, top);
    out << "### " << for_markdown(section.title) << "\n\n";
    for (const std::vector<Entry>& row : section.rows) {
      for (const Entry& entry : row) {
        out << "| " << for_markdown(entry.text) << ' ';
      }
      if (&row == &section.rows.front()) {
        out << "|\n";
        for (std::size_t column = 0; column < row.size(); ++column) {
          out << (column < word_columns(section) ? "|---" : "|--:");
        }
      }
      out << (&row == &section.rows.back() ? "|\n\n" : "|\n");
    }
    for (const std::string& note : section.notes) {
      out << for_markdown(note) << "\n\n";
    }
  }
}

void write_as_csv(const Document& document, std::ostream& out) {
  out << "section,row,column,value\n";
  for (const Section& section : document) {
    for (std::size_t row = 1; row < section.rows.size(); ++row) {
      for (std::size_t column = 0; column < section.rows[row].size(); ++column) {
        const Entry& entry = section.rows[row][column];
        out << for_csv(section.title) << ',' << row << ',' << for_csv(section.rows[0][column].text)
            << ',' << (entry.number ? std::to_string(*entry.number) : for_csv(entry.text)) << '\n';
      }
    }
    for (const std::string& note : section.notes) {
      out << for_csv(section.title) << ",,note," << for_csv(note) << '\n';
    }
  }
}

}  // namespace utilyze::render
