#include "utilyze-report/html/html.h"

#include "trace/text.h"
#include "utilyze-report/units.h"

namespace utilyze::render {
namespace {

std::string for_html(std::string_view text) {
  std::string out;
  for (const char letter : trace::printable(text)) {
    out += std::string_view("&<>\"'").find(letter) == std::string_view::npos
               ? std::string(1, letter)
               : "&#" + std::to_string(letter) + ";";
  }
  return out;
}

}  // namespace

void write_as_html(const Document& document, std::ostream& out) {
  out << "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>utilyze</title>\n"
         "<style>:root{color-scheme:light dark;font-family:system-ui}td,th{padding:.1em .7em;"
         "text-align:left}.number{text-align:right}</style>\n";
  for (const Section& section : document) {
    out << "<h2>" << for_html(section.title) << "</h2>\n<table>\n";
    for (const std::vector<Entry>& row : section.rows) {
      const char* tag = &row == &section.rows.front() ? "th" : "td";
      out << "<tr>";
      for (std::size_t column = 0; column < row.size(); ++column) {
        out << '<' << tag << (column < word_columns(section) ? ">" : " class=\"number\">")
            << for_html(row[column].text) << "</" << tag << '>';
      }
      out << "</tr>\n";
    }
    out << "</table>\n";
    for (const std::string& note : section.notes) {
      out << "<p>" << for_html(note) << "</p>\n";
    }
  }
  out << "</html>\n";
}

void write_html_report(const analysis::Report& report, std::vector<import::Input>& /*inputs*/,
                       const HtmlWindow& /*window*/, std::ostream& out) {
  Section kernels{"Kernels", {{"Kernel", "Total", "Count"}}};
  for (const analysis::KernelRow& row : report.kernels) {
    kernels.rows.push_back({row.short_name,
                            {duration(row.timing.total_ns), row.timing.total_ns},
                            {grouped(row.timing.count), row.timing.count}});
  }
  write_as_html({kernels}, out);
}

void write_html_memory(const Document& document, const analysis::Report& /*report*/,
                       std::vector<import::Input>& /*inputs*/, std::ostream& out) {
  write_as_html(document, out);
}

}  // namespace utilyze::render
