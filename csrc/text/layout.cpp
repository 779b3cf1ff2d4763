// What a note's look says: which line breaks end a statement, and which language each sentence is in.
#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "text/items.hpp"

namespace phenomix::text {
namespace {

// In characters. Programs wrap lines at 60 to 100, so a line under 40 was probably ended by its author, and one under
// 12 was, even if the next starts in lower case.
constexpr int kShortLine = 40, kTinyLine = 12;
constexpr std::size_t kLongestEntryLabel = 4;  // Words before a colon.
constexpr int kLongestAcronym = 3;             // Of those that are spelled like a stop word.
constexpr int kVotesToSwitch = 2;              // The lead that a sentence needs to differ from its note's language.

bool starts_entry(std::span<const Item> line, const Words& words) {
  const auto is = [&](std::size_t i, std::string_view mark) {
    return i < line.size() && words.spelling(line[i].word) == mark;
  };
  if (line[0].kind == Kind::mark) return !is(0, "(") && !is(0, ",") && !is(0, "/");
  if (line[0].kind == Kind::number && (is(1, ".") || is(1, ")"))) return true;
  std::size_t n_words = 0;
  while (n_words < std::min(line.size(), kLongestEntryLabel) && line[n_words].written()) ++n_words;
  return is(n_words, ":");
}

bool wraps(std::span<const Item> line, std::span<const Item> rest, const Words& words) {
  const Item &last = line.back(), &next = rest.front();
  const int length = last.end - line.front().start;
  if (starts_entry(rest, words)) return false;
  if (last.kind == Kind::mark) {
    const std::string_view mark = words.spelling(last.word);
    if (mark != ")") return mark == "," || mark == "/" || mark == "(";
  }
  const Word& word = words[last.word];
  const bool set_apart = line.size() == 1 || line[line.size() - 2].kind == Kind::mark;
  const bool is_answer = word.answers && (set_apart || last.letter_case != Case::lower) && length < kShortLine;
  if (is_answer && (next.letter_case != Case::lower || (set_apart && line.size() > 1))) return false;
  if (word.leads || (word.stop && (last.kind == Kind::word || last.letter_case == Case::lower))) return true;
  if (next.letter_case == Case::title) return false;
  if (next.letter_case == Case::capitals)
    return length >= (last.letter_case == Case::capitals ? kShortLine / 2 : kShortLine);
  return length >= kTinyLine;
}

using Votes = std::array<int, kMaxLanguages>;

Votes count_votes(std::span<const Item> items, const Words& words) {
  constexpr int kFew = 3;  // English, Spanish and French come first, and are counted without a branch.
  Votes votes{};
  for (const Item& item : items) {
    const unsigned own = words[item.word].votes;
    for (int language = 0; language < kFew; ++language) votes[language] += own >> language & 1;
    for (unsigned rest = own >> kFew << kFew; rest != 0; rest &= rest - 1) ++votes[std::countr_zero(rest)];
  }
  return votes;
}

int winner(const Votes& votes) { return static_cast<int>(std::ranges::max_element(votes) - votes.begin()); }

int language_of(std::span<const Item> sentence, int usual, const Words& words) {
  int n_foreign = 0;
  for (const Item& item : sentence) n_foreign += words[item.word].votes != 0 && !(words[item.word].votes >> usual & 1);
  if (n_foreign < kVotesToSwitch) return usual;
  const Votes votes = count_votes(sentence, words);
  const int best = winner(votes);
  return votes[best] >= votes[usual] + kVotesToSwitch ? best : usual;
}

// "Severe AS" and "HTN, AS, CHF", but not "HISTORY OF PRESENT ILLNESS" or "10 AM".
bool is_acronym(const Items& items, std::size_t i) {
  if (items[i].letter_case != Case::capitals || items[i].end - items[i].start > kLongestAcronym) return false;
  const Item *before = i > 0 ? &items[i - 1] : nullptr, *after = i + 1 < items.size() ? &items[i + 1] : nullptr;
  const auto shouts = [](const Item* item) { return item && item->written() && item->letter_case == Case::capitals; };
  if (before && before->kind == Kind::number && !(after && after->written())) return false;
  return !shouts(after) && !(shouts(before) && after && after->kind != Kind::mark);
}

}  // namespace

void join_wrapped_lines(Items& items, const Words& words) {
  const std::span<const Item> all(items);
  for (std::size_t i = 0, first = 0; i + 1 < items.size(); ++i) {
    if (items[i].kind != Kind::line) continue;
    items[i].dropped = words.spelling(items[i].word) == "\n" && i > first &&
                       wraps(all.subspan(first, i - first), all.subspan(i + 1), words);
    first = i + 1;
  }
  std::erase_if(items, [](const Item& item) { return item.dropped; });
}

void find_languages(Items& items, const Words& words) {
  const int usual = winner(count_votes(items, words));
  for (std::size_t first = 0, i = 0; i < items.size(); ++i) {
    const bool ends =
        items[i].kind == Kind::line || (items[i].kind == Kind::mark && words.spelling(items[i].word) == ".");
    if (!ends && i + 1 < items.size()) continue;
    const int language = language_of(std::span(items).subspan(first, i + 1 - first), usual, words);
    for (; first <= i; ++first) {
      Item& item = items[first];
      item.language = static_cast<std::uint8_t>(language);
      item.dropped = (words[item.word].stop >> language & 1) && !is_acronym(items, first);
    }
  }
}

}  // namespace phenomix::text
