#include "text/items.hpp"

#include <algorithm>
#include <array>

namespace phenomix::text {
namespace {

constexpr int kLongestWord = 40;
constexpr int kRecordDigits = 4;  // So many digits in a row make a record number or a year, and no word.
constexpr std::string_view kMarks = ".,;:!?()/|+-=*";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_letter(char c) { return is_upper(c) || is_lower(c); }
bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

const std::array<Character, 128> kAscii = [] {
  std::array<Character, 128> table;
  for (int code = 0; code < 128; ++code) {
    const char c = static_cast<char>(code);
    table[code] = {std::string(1, is_upper(c) ? static_cast<char>(c + 32) : c), is_letter(c) || is_digit(c),
                   is_upper(c)};
  }
  return table;
}();

// The length of a box typed as "[ ]", "[x]", "( )" or "(X)" at the start of `text`, or 0, and whether it is ticked.
std::pair<std::size_t, bool> typed_box(std::string_view text) {
  if (text[0] != '[' && text[0] != '(') return {0, false};
  text = text.substr(0, 7);
  const std::size_t close = text.find(text[0] == '[' ? ']' : ')');
  if (close == text.npos) return {0, false};
  // "()" and "[___]" are what is left where a name was taken out.
  if (text.starts_with("()") || text.substr(0, close).find("___") != text.npos) return {0, false};
  const std::size_t first = text.find_first_not_of(" _", 1), last = text.find_last_not_of(" _", close - 1);
  if (first == close) return {close + 1, false};
  const std::string_view inside = text.substr(first, last + 1 - first);
  if (text[0] == '[' && (inside == "Y" || inside == "N")) return {close + 1, inside == "Y"};
  const bool ticked = inside == "x" || inside == "X" || inside == "✓" || inside == "✔";
  return {ticked ? close + 1 : 0, ticked};
}

}  // namespace

const Character& Splitter::peek(std::size_t& width) {
  const auto lead = static_cast<unsigned char>(byte(0));
  width = 1;
  if (lead < 0x80) return kAscii[lead];
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  char32_t code = lead & (0x7F >> length);
  for (; width < length && is_continuation(byte(width)); ++width) code = code << 6 | (byte(width) & 0x3F);
  if (lead < 0xC2 || width < length || code > 0x10FFFF) return kAscii[' '];
  auto found = characters_.find(code);
  if (found == characters_.end()) found = characters_.emplace(code, fold_(code)).first;
  return found->second;
}

void Splitter::skip(std::size_t n_bytes) {
  for (; n_bytes > 0; --n_bytes) place_ += !is_continuation(text_[at_++]);
}

// MIMIC's "[** ... **]". The next bracket is remembered, so that a note of nothing but openings takes linear time.
bool Splitter::skip_mask() {
  if (!text_.substr(at_).starts_with("[**")) return false;
  if (next_bracket_ <= at_) next_bracket_ = text_.find(']', at_);
  if (next_bracket_ == text_.npos || next_bracket_ < at_ + 5 || text_.substr(next_bracket_ - 2, 2) != "**")
    return false;
  skip(next_bracket_ + 1 - at_);
  return true;
}

// Whether the next mark lies inside a number, as in 7.2, 120/80 and 2021-03-01.
bool Splitter::continues_word() {
  return !spelling_.empty() && is_digit(spelling_.front()) && is_digit(spelling_.back()) && is_digit(byte(1)) &&
         std::string_view(".,:/-").find(byte(0)) != std::string_view::npos;
}

Item Splitter::read_word() {
  Item item{.word = 0, .start = place_, .end = place_, .kind = Kind::word};
  spelling_.clear();
  int length = 0, n_upper = 0, n_digits = 0, digits_in_a_row = 0;
  bool starts_upper = false, record_number = false;
  for (std::size_t width = 1;; skip(width)) {
    // Most of a note is small ASCII letters, which need none of the steps below.
    const std::size_t run_start = at_;
    for (; is_lower(byte(0)) && length < kLongestWord; ++length, ++at_, ++place_) digits_in_a_row = 0;
    spelling_.append(text_.substr(run_start, at_ - run_start));

    const Character& next = peek(width);
    if (!next.letter && !next.folded.empty() && !continues_word()) break;
    if (next.folded.empty()) continue;
    if (length == 0) starts_upper = next.upper;
    if (++length <= kLongestWord) spelling_ += next.folded;
    n_upper += next.upper;
    n_digits += is_digit(next.folded[0]);
    digits_in_a_row = is_digit(next.folded[0]) ? digits_in_a_row + 1 : 0;
    record_number |= digits_in_a_row >= kRecordDigits;
  }
  item.end = place_;
  if (is_digit(spelling_[0]) || length > kLongestWord || record_number) {
    item.kind = Kind::number;
  } else if (length == 1) {
    item.kind = Kind::letter;
    if (std::size_t width; peek(width).folded == "'") spelling_ += '\'';
  }
  item.letter_case = 2 * n_upper > length - n_digits ? Case::capitals : starts_upper ? Case::title : Case::lower;
  item.word = words_.number(spelling_);
  return item;
}

void Splitter::read_line_break(Items& items) {
  const int start = place_;
  skip(byte(0) == '\r' && byte(1) == '\n' ? 2 : 1);
  if (!items.empty() && items.back().word == words_.number("|")) items.pop_back();
  if (items.empty()) return;
  if (items.back().kind == Kind::line) {
    items.back().word = words_.number("¶");
  } else {
    items.push_back({.word = words_.number("\n"), .start = start, .end = place_, .kind = Kind::line});
  }
}

void Splitter::read_mark(Items& items) {
  const int start = place_;
  const auto add = [&](std::string_view spelling) {
    items.push_back({.word = words_.number(spelling), .start = start, .end = place_, .kind = Kind::mark});
  };
  if (const auto [length, ticked] = typed_box(text_.substr(at_)); length > 0) {
    skip(length);
    return add(ticked ? "☑" : "☐");
  }
  if (text_.substr(at_).starts_with("...")) {  // It ends a sentence, or leads to an answer as a question mark does.
    while (byte(0) == '.') skip(1);
    return add("?");
  }
  std::size_t width;
  const std::string& mark = peek(width).folded;
  skip(width);
  const bool after_word = !items.empty() && items.back().written() && items.back().end == start;
  const bool inside_word = after_word && peek(width).letter;
  if (mark == "☑" || mark == "☐") return add(mark);
  if (mark == "\t" && !items.empty() && items.back().written()) return add("|");  // It parts a table's cells.
  if (mark == "[" || mark == "]") return add(mark == "[" ? "(" : ")");
  if (mark == "-" && inside_word) return;
  if (mark == "." && inside_word && items.back().kind == Kind::letter && !is_letter(byte(1))) return;  // p.o.
  if (mark.size() == 1 && kMarks.find(mark[0]) != kMarks.npos) add(mark);
}

void Splitter::split(std::string_view text, Items& items) {
  items.clear();
  text_ = text;
  at_ = next_bracket_ = 0;
  place_ = 0;
  while (at_ < text_.size()) {
    std::size_t width;
    if (byte(0) == ' ') {
      skip(1);
    } else if (byte(0) == '\n' || byte(0) == '\r') {
      read_line_break(items);
    } else if (const Character& next = peek(width); next.letter && !next.folded.empty()) {
      items.push_back(read_word());
    } else if (!skip_mask()) {
      read_mark(items);
    }
  }
}

}  // namespace phenomix::text
