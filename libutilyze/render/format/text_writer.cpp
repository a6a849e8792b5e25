#include "render/format/text_writer.h"

#include <string>
#include <utility>

#include "render/format/escapes.h"

namespace utilyze::render {

// In Markdown, every block already ends in a blank line.
void TextWriter::blank_line() { out_ << (style_.markdown ? "" : "\n"); }

void TextWriter::end_list() { out_ << (std::exchange(in_list_, false) ? "\n" : ""); }

void TextWriter::item(std::string_view text, Tone tone, std::size_t depth) {
  if (style_.markdown) {
    const char* stress = tone == Tone::kHeading ? "**" : "";
    out_ << std::string(2 * depth, ' ') << "- " << stress << for_markdown(text) << stress << '\n';
    in_list_ = true;
  } else {
    wrap((depth == 0 ? "- " : "") + std::string(text), tone, {4 * depth, 4 * depth + 2});
  }
}

void TextWriter::paragraph(std::string_view text, Tone tone, std::size_t hanging) {
  if (style_.markdown) {
    end_list();
    out_ << (tone == Tone::kHeading ? "### " : "") << for_markdown(text) << "\n\n";
  } else {
    wrap(text, tone, {0, hanging});
  }
}

void TextWriter::table(const Table& table) {
  if (style_.markdown) {
    markdown_table(table);
  } else {
    TextLines lines;
    add_table(table, {.width = style_.width, .may_tighten = true}, lines);
    out_ << as_text(lines, style_.colour);
  }
}

void TextWriter::drawing(const std::vector<std::string>& lines) {
  end_list();
  out_ << (style_.markdown ? "```\n" : "");
  for (const std::string& line : lines) {
    out_ << line << '\n';
  }
  out_ << (style_.markdown ? "```\n\n" : "");
}

void TextWriter::wrap(std::string_view text, Tone tone, Indent indent) {
  TextLines lines;
  add_paragraph(text, tone, style_.width, lines, indent);
  out_ << as_text(lines, style_.colour);
}

void TextWriter::markdown_table(const Table& table) {
  end_list();
  std::string rule;
  for (const ColumnInfo& column : table.columns) {
    out_ << "| " << for_markdown(column.heading) << ' ';
    rule += is_left_aligned(column.kind) ? "|---" : "|--:";
  }
  out_ << "|\n" << rule << "|\n";
  for (const std::vector<Cell>& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      out_ << "| " << for_markdown(text_of(row[column], table.columns[column].kind)) << ' ';
    }
    out_ << "|\n";
  }
  out_ << '\n';
}

}  // namespace utilyze::render
