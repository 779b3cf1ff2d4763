#include "text/lexicon.hpp"

#include <algorithm>

#include "check.hpp"
#include "text/tokens.hpp"

namespace phenomix::text {

Lexicon::Lexicon(Fold fold_character) : fold(std::move(fold_character)) {
  for (const auto& [mark, roles] : kMarkRoles) {
    const Items run{{.word = words.number(mark), .start = 0, .end = 1, .kind = Kind::mark}};
    for (int language = 0; language < kMaxLanguages; ++language) add_cue(run, language, roles);
  }
}

Items Lexicon::split(std::string_view text) {
  Items items;
  Splitter(words, fold).split(text, items);
  return items;
}

void Lexicon::add_cue(const Items& run, int language, Roles roles) {
  cues[language].at(run) |= roles;

  words[run.back().word].leads |= contexts(roles, Group::after) & kNegated;
  words[run.back().word].answers |= run.size() == 1 && (roles & kAnswer);
}

void Lexicon::add(std::string_view list, int language, std::string_view text) {
  require(language >= 0 && language < kMaxLanguages, "too many languages");
  const Items run = split(text);
  const auto bit = static_cast<Languages>(1 << language);
  for (const Item& item : run) {
    Word& word = words[item.word];
    // A short word in a cue, such as "cc", is as likely to be another language's abbreviation.
    if (list.ends_with("_words") || (item.kind == Kind::word && item.end - item.start > 2)) word.votes |= bit;
    if (list == "stop_words") word.stop |= bit;
    word.numbered |= list == "before_number";
    word.lettered |= list == "before_letter";
    word.unit |= list == "units";
  }
  for (const auto& [name, roles] : kNamedRoles)
    if (name == list && !run.empty()) add_cue(run, language, roles);
}

void Lexicon::add_abbreviation(std::string_view text, std::string_view long_form, Languages languages,
                               bool needs_capitals) {
  const Items run = split(text), meaning = split(long_form);
  if (run.size() != 1 || meaning.empty()) return;
  int& latest = words[run[0].word].abbreviation;
  abbreviations.push_back({meaning, languages, needs_capitals, latest});
  latest = static_cast<int>(abbreviations.size()) - 1;
}

const Items* Lexicon::long_form(const Item& item) const {
  if (item.dropped || item.word >= words.size()) return nullptr;
  for (int i = words[item.word].abbreviation; i >= 0; i = abbreviations[i].earlier) {
    const Abbreviation& found = abbreviations[i];
    if (found.languages >> item.language & 1 && (!found.needs_capitals || item.letter_case == Case::capitals))
      return &found.long_form;
  }
  return nullptr;
}

void Lexicon::add_phrase(std::string_view written, std::string_view token, std::string_view hidden) {
  Items run = split(written);
  if (run.size() < 2) return;
  spell_numerals(run, words);

  Phrase& phrase = phrases.at(run);
  const int number = words.number(token);
  if (std::ranges::find(phrase.tokens, number) == phrase.tokens.end()) phrase.tokens.push_back(number);
  if (!hidden.empty()) phrase.hidden = words.number(hidden);
}

}  // namespace phenomix::text
