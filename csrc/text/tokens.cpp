#include "text/tokens.hpp"

#include <algorithm>
#include <bit>

namespace phenomix::text {
namespace {

constexpr std::string_view kNumerals[] = {"i",    "ii", "iii", "iv", "v",   "vi",  "vii",
                                          "viii", "ix", "x",   "xi", "xii", "xiii"};

std::string_view without_suffix(std::string_view label) {
  return label.size() > 1 && label.back() >= 'a' && label.back() <= 'd' ? label.substr(0, label.size() - 1) : label;
}

// "2", "21" or "3b".
bool is_number_label(std::string_view label) {
  label = without_suffix(label);
  return label.size() <= 2 && label.find_first_not_of("0123456789") == label.npos;
}

}  // namespace

void spell_numerals(Items& items, Words& words) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    if (!words[items[i - 1].word].numbered) continue;
    const std::string_view label = words.spelling(items[i].word), numeral = without_suffix(label);
    const auto found = std::ranges::find(kNumerals, numeral);
    if (found == std::end(kNumerals)) continue;
    items[i].word = words.number(std::to_string(found - kNumerals + 1) + std::string(label.substr(numeral.size())));
    items[i].kind = Kind::number;
  }
}

const std::vector<Token>& Reading::read(std::string_view note) {
  splitter_.split(note, items_);
  join_wrapped_lines(items_, words_);
  find_languages(items_, words_);
  find_cues(items_, words_, lexicon_, spans_);
  mark_answers(items_, spans_);
  mark_sections(items_, spans_);
  mark_scopes(items_, spans_);
  spell_numerals(items_, words_);
  expand_abbreviations();

  tokens_.clear();
  hidden_until_ = 0;
  for (int i = 0; i < std::ssize(expanded_); ++i) {
    const Item& item = expanded_[i];
    add_phrases(i);
    if (words_[item.word].numbered || words_[item.word].lettered) add_name(i);
    if (i < hidden_until_ && item.word == hidden_) continue;
    if (item.kind == Kind::word && !item.dropped) add(item.word, item, item, as_written_[i] == item.word);
    if (as_written_[i] >= 0 && as_written_[i] != item.word) add(as_written_[i], item, item, true);
  }
  return tokens_;
}

void Reading::expand_abbreviations() {
  expanded_.clear();
  as_written_.clear();
  for (const Item& item : items_) {
    if (const Items* long_form = lexicon_.long_form(item)) {
      for (const Item& part : *long_form) {
        expanded_.push_back(item);
        expanded_.back().word = part.word;
        expanded_.back().kind = part.kind;
        expanded_.back().dropped = words_[part.word].stop >> item.language & 1;
        as_written_.push_back(-1);
      }
      as_written_.back() = item.word;
    } else {
      expanded_.push_back(item);
      as_written_.push_back(item.word);
    }
  }
}

void Reading::add_phrases(int i) {
  matches_.clear();
  lexicon_.phrases.walk(std::span(expanded_).subspan(i), [&](int length, const Phrase& phrase) {
    if (!phrase.tokens.empty()) matches_.emplace_back(i + length, &phrase);
  });
  for (auto match = matches_.rbegin(); match != matches_.rend(); ++match) {
    const auto [end, phrase] = *match;
    // Inside "pulmonary arterial hypertension", "arterial hypertension" misleads as much as "hypertension".
    const auto is_hidden = [&](const Item& item) { return item.word == hidden_; };
    if (end <= hidden_until_ && std::any_of(&expanded_[i], &expanded_[end - 1] + 1, is_hidden)) continue;
    for (const int token : phrase->tokens) add(token, expanded_[i], expanded_[end - 1], false);
    if (phrase->hidden >= 0) {
      hidden_ = phrase->hidden;
      hidden_until_ = end;
    }
  }
}

void Reading::add_name(int i) {
  if (i + 1 >= std::ssize(expanded_)) return;
  const Item &head = expanded_[i], &label = expanded_[i + 1];
  const Item* after = i + 2 < std::ssize(expanded_) ? &expanded_[i + 2] : nullptr;
  const std::string_view spelling = words_.spelling(label.word);
  bool names = false;
  if (label.kind == Kind::number) {
    names = words_[head.word].numbered && is_number_label(spelling) && !(after && words_[after->word].unit);
  } else if (label.kind == Kind::letter) {
    const bool is_article = label.dropped && label.letter_case == Case::lower && after && after->written();
    names = words_[head.word].lettered && spelling.size() == 1 && !is_article;
  }
  if (!names) return;
  const int token = words_.number(std::string(words_.spelling(head.word)) + " " + std::string(spelling));
  for (auto earlier = tokens_.rbegin(); earlier != tokens_.rend() && earlier->start == head.start; ++earlier)
    if (earlier->word == token) return;  // A phrase has made it already.
  add(token, head, label, false);
}

void Reading::add(int word, const Item& first, const Item& last, bool written) {
  const auto context = static_cast<std::uint8_t>(first.contexts ? 1 + std::countr_zero(first.contexts) : 0);
  tokens_.push_back({word, first.start, last.end, context, written});
}

}  // namespace phenomix::text
