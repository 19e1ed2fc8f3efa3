#include "report/page.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/op.hpp"

namespace oomlab {
namespace {

// The first line begins with `lead`, and the others are indented as far. A figure keeps its unit.
std::string wrapped(const std::string& lead, std::string_view text, std::size_t width) {
  static const RE2 word_pattern(R"(\s*([\d.,(]+ (?:[KMGT]i)?B\b\S*|\S+))", RE2::Latin1);
  std::string clean = printable(text);
  std::erase(clean, '`');
  re2::StringPiece rest(clean);
  std::string lines = lead;
  std::size_t used = lead.size();
  for (std::string word; RE2::Consume(&rest, word_pattern, &word); used += word.size()) {
    if (used > lead.size()) {
      const bool breaks = used + 1 + word.size() > width;
      lines += breaks ? "\n" + std::string(lead.size(), ' ') : " ";
      used = breaks ? lead.size() : used + 1;
    }
    lines += word;
  }
  return lines + "\n";
}

std::string text_table(Table table) {
  std::vector<std::string>& titles = *table.rows.emplace(table.rows.begin());
  for (const Table::Column& column : table.columns) titles.push_back(column.title);
  std::vector<std::size_t> widths(table.columns.size());
  for (std::vector<std::string>& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += table.columns[column].is_number
                  ? fmt::format("{:>{}}  ", row[column], widths[column])
                  : fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string marker(const List& list, std::size_t index) {
  return list.is_numbered ? fmt::format("{}. ", index + 1) : "- ";
}

// Pairs of backticks stay, since they make code and nothing inside them acts.
std::string markdown_text(std::string_view raw) {
  // Markdown is for pasting in public, where a home directory would give a name away.
  static const RE2 home(
      R"((?:[A-Za-z]:)?(?:[/\\][\w.-]+)*?[/\\](?:\w*home\d*|Users)[/\\][^/\\\s]+|^/root\b)",
      RE2::Latin1);
  std::string text = printable(raw);
  RE2::GlobalReplace(&text, home, "~");
  const bool has_code = std::ranges::count(text, '`') % 2 == 0 && !contains(text, "``");
  std::string escaped;
  bool in_code = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    const auto is_word = [&](std::size_t index) {
      return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index])) != 0;
    };
    if (letter == '`' && has_code) {
      in_code = !in_code;
    } else if (letter == '|' || (!in_code && contains("\\`*_[]<>&~@#$", {&letter, 1}) &&
                                 !(letter == '_' && is_word(at - 1) && is_word(at + 1)))) {
      escaped += '\\';
    }
    escaped += letter;
  }
  return escaped;
}

std::string markdown_table(const Table& table) {
  std::string titles = "|";
  std::string rule = "|";
  for (const Table::Column& column : table.columns) {
    titles += fmt::format(" {} |", markdown_text(column.title));
    rule += column.is_number ? "---:|" : "---|";
  }
  std::string text = titles + "\n" + rule + "\n";
  for (const std::vector<std::string>& row : table.rows) {
    text += "|";
    for (const std::string& cell : row) text += fmt::format(" {} |", markdown_text(cell));
    text += "\n";
  }
  return text;
}

template <typename Render>
std::string joined_blocks(const Page& page, const Render& render) {
  std::vector<std::string> blocks;
  for (const auto& block : page) blocks.push_back(std::visit(render, block));
  std::erase(blocks, "");
  return fmt::format("{}", fmt::join(blocks, "\n"));
}

}  // namespace

Table without_empty_columns(const Table& table) {
  Table kept{.rows = std::vector<std::vector<std::string>>(table.rows.size())};
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    if (std::ranges::all_of(table.rows, [&](const auto& row) { return row.at(column).empty(); }))
      continue;
    kept.columns.push_back(table.columns[column]);
    for (std::size_t row = 0; row < table.rows.size(); ++row)
      kept.rows[row].push_back(table.rows[row][column]);
  }
  return kept;
}

std::string printable(std::string_view text) {
  // C0 and C1 controls, and the marks that reorder text.
  static const RE2 controls(
      R"([\x00-\x1f\x7f]|\xc2[\x80-\x9f]|\xe2\x80[\xaa-\xae]|\xe2\x81[\xa6-\xa9])", RE2::Latin1);
  std::string clean(text);
  RE2::GlobalReplace(&clean, controls, "?");
  return clean;
}

std::string page_as_text(const Page& page, std::size_t width) {
  return joined_blocks(
      page,
      Overloaded{[&](const Heading& heading) { return wrapped("", heading.text, width); },
                 [&](const Paragraph& paragraph) { return wrapped("", paragraph.text, width); },
                 [&](const Fields& fields) {
                   std::size_t widest = 0;
                   for (const auto& [name, value] : fields.rows)
                     widest = std::max(widest, name.size());
                   std::string text;
                   for (const auto& [name, value] : fields.rows) {
                     text += wrapped(fmt::format("  {:<{}}  ", name, widest), value, width);
                   }
                   return text;
                 },
                 [&](const List& list) {
                   std::string text =
                       list.title.empty() || list.items.empty() ? "" : list.title + "\n";
                   for (std::size_t index = 0; index < list.items.size(); ++index) {
                     text += wrapped("  " + marker(list, index), list.items[index], width);
                   }
                   return text;
                 },
                 [](const Table& table) {
                   return table.rows.empty() ? "" : text_table(without_empty_columns(table));
                 }});
}

std::string page_as_markdown(const Page& page) {
  return joined_blocks(
      page,
      Overloaded{[](const Heading& heading) { return "### " + markdown_text(heading.text) + "\n"; },
                 [](const Paragraph& paragraph) { return markdown_text(paragraph.text) + "\n"; },
                 [](const Fields& fields) {
                   std::string text;
                   for (const auto& [name, value] : fields.rows) {
                     text += fmt::format("- **{}:** {}\n", name, markdown_text(value));
                   }
                   return text;
                 },
                 [](const List& list) {
                   std::string text =
                       list.title.empty() || list.items.empty() ? "" : "**" + list.title + "**\n\n";
                   for (std::size_t index = 0; index < list.items.size(); ++index) {
                     text += marker(list, index) + markdown_text(list.items[index]) + "\n";
                   }
                   return text;
                 },
                 [](const Table& table) {
                   return table.rows.empty() ? "" : markdown_table(without_empty_columns(table));
                 }});
}

}  // namespace oomlab
