// The context of each item: negated, about a relative, or hypothetical.
//
// This follows ConText (Harkema, Dowling, Thornblade and Chapman 2009): a cue opens a scope, forwards or backwards,
// which runs until the sentence ends or turns. Sections, lists under a cue and templates' answers are added to it.
// Every step is linear in the length of the note.
#pragma once

#include "text/lexicon.hpp"

namespace phenomix::text {

// A cue, or one item that is part of none.
struct Span {
  int first = 0, last = 0;  // Items.
  Roles roles = 0;
  bool content = false;     // It holds a word that is no stop word.
  bool list_ahead = false;  // Short entries lead from here to an "or".
  bool answer = false;      // It answers a template's question.
  std::uint8_t contexts = 0;
};

using Spans = std::vector<Span>;

// Cuts a note into spans, taking the longest cue at each place.
void find_cues(const Items& items, const Words& words, const Lexicon& lexicon, Spans& spans);

// "Asthma: No" and tick boxes. A span that is used as an answer loses its other roles.
void mark_answers(const Items& items, Spans& spans);

// Family History and Allergies.
void mark_sections(const Items& items, Spans& spans);

// The scopes of the cues. It sets the items' contexts from all three steps, and drops the words that negate.
void mark_scopes(Items& items, Spans& spans);

// Gives `contexts` to the words before span `end`, as far back as their clause or list goes.
void mark_backwards(Spans& spans, int end, std::uint8_t contexts);

inline Roles roles_at(const Spans& spans, int i) {
  return i >= 0 && i < std::ssize(spans) ? spans[i].roles : kLine | kParagraph;
}

}  // namespace phenomix::text
