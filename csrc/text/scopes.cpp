#include "text/context.hpp"

namespace phenomix::text {
namespace {

// In words that are no stop words. They only guard against text without punctuation, and were set by reading notes.
constexpr int kLongestEntry = 4;  // Of a list that a short scope may run through.
constexpr int kLongestShortScope = 6;
constexpr int kLongestClause = 12;  // A scope ends after so many with no comma or conjunction.

constexpr Roles kJoint = kComma | kAnd | kOr;
constexpr Roles kEnd = kSentence | kLine | kSemicolon | kColon | kBox;
constexpr Roles kForward = role(Group::after, kAnyContext), kBackward = role(Group::before, kAnyContext);
constexpr Roles kTurn = role(Group::turn, kNegated | kHypothetical);
constexpr std::uint8_t kDoubt = kNegated | kHypothetical;  // A relative stays the subject of a new clause. These end.

void find_lists(Spans& spans) {
  bool ahead = false;
  for (int i = static_cast<int>(spans.size()) - 1, n_words = 0; i >= 0; --i) {
    const Roles roles = spans[i].roles;
    if (roles & (kEnd | kTurn | kVerb | kForward) || (n_words += spans[i].content) > kLongestEntry) ahead = false;
    if (roles & kOr) ahead = true;
    if (roles & kJoint) n_words = 0;
    spans[i].list_ahead = ahead;
  }
}

// Whether what follows a comma or "and" is a statement of its own, and not the next entry of a list.
bool starts_clause(const Items& items, const Spans& spans, int joint) {
  for (int i = joint + 1; !(roles_at(spans, i) & (kJoint | kEnd | kOpen | kForward | kBackward)); ++i) {
    const Item& item = items[spans[i].first];
    const bool measurement = item.kind == Kind::number && item.end - item.start > 1 && !spans[joint].list_ahead;
    if (spans[i].roles & kVerb || measurement) return true;
    if (spans[i].roles & kTurn) break;
  }
  return false;
}

// A stop word with a capital, as in "no fever The rash", starts a sentence whose full stop was left out.
bool starts_sentence(const Items& items, int i) {
  const auto titled = [&](int at) { return at >= 0 && at < std::ssize(items) && items[at].letter_case == Case::title; };
  return items[i].dropped && titled(i) && !titled(i + 1) && !titled(i - 1) && i > 0 && items[i - 1].written();
}

// Whether a word, or the letter or number of a name such as "hepatitis A", stands just before the span.
bool follows_term(const Items& items, const Span& span) {
  if (span.first == 0) return false;
  const Item& item = items[span.first - 1];
  return item.written() && (!item.dropped || (item.kind == Kind::letter && item.letter_case == Case::capitals));
}

// A clause, or one entry of a list.
struct Entry {
  int first, n_words = 0;
  bool has_verb = false;
};

Entry entry_ending_at(const Spans& spans, int last) {
  Entry entry{.first = last + 1};
  for (bool in_parentheses = false; entry.first > 0 && entry.n_words < kLongestClause; --entry.first) {
    const Span& span = spans[entry.first - 1];
    if (span.roles & (kEnd | kTurn | kBackward) || span.answer) break;
    if (span.roles & (kJoint | kOpen) && !in_parentheses) break;
    in_parentheses = span.roles & kClose || (in_parentheses && !(span.roles & kOpen));
    entry.has_verb |= (span.roles & kVerb) != 0;
    if (span.roles & kVerb && entry.n_words > 0) break;
    entry.n_words += span.content;
  }
  return entry;
}

// The scopes that are open at one place in the note.
struct Scopes {
  std::uint8_t open = 0;
  std::uint8_t brief = 0;    // Those that end with their clause, unless a list goes on.
  std::uint8_t listed = 0;   // Those whose cue was followed by a colon, and so outlast a semicolon.
  std::uint8_t block = 0;    // Those whose colon ended its line, and so outlast a line break.
  std::uint8_t outside = 0;  // Those that were open before a parenthesis.
  bool in_parentheses = false;
  bool spared = false;  // After "no change in", until the next entry.
  int n_words = 0;

  void punctuate(const Items& items, const Spans& spans, int i) {
    const Roles roles = spans[i].roles;
    if (roles & (kComma | kAnd) && open & kDoubt) {
      if (starts_clause(items, spans, i)) open &= ~kDoubt;
      if (!spans[i].list_ahead) open &= ~brief;
    }
    if (roles & (kClauseTurn | kBullet) || (roles & kOpen && !spans[i].list_ahead)) open &= ~brief;
    n_words = roles & (kJoint | kLine) ? 0 : n_words + spans[i].content;
    if (n_words > kLongestClause || starts_sentence(items, spans[i].first)) open &= ~kDoubt;
    if (n_words > kLongestShortScope) open &= ~brief;
    if (roles & (kJoint | kEnd)) spared = false;
    if (roles & kOpen && !in_parentheses) {
      outside = open;
      in_parentheses = true;
    } else if (roles & kClose && in_parentheses) {
      open = outside;
      in_parentheses = false;
    }
    if (roles & kSemicolon) open &= listed;
    if (roles & kColon) colon(spans, i);
    if (roles & (kSentence | kLine | kBox) || spans[i].answer) end_statement(items, spans, i);
  }

  // "Denies: fever" goes on, and "no fever Assessment: gout" does not.
  void colon(const Spans& spans, int i) {
    if (!(roles_at(spans, i - 1) & (kForward | kFalseCue))) open = 0;
    listed = open;
    block = roles_at(spans, i + 1) & kLine ? open : 0;
  }

  void end_statement(const Items& items, const Spans& spans, int i) {
    const bool just_opened = roles_at(spans, i - 1) & kColon;
    const bool numbering = i > 0 && items[spans[i - 1].first].kind == Kind::number;
    const bool last_on_line = roles_at(spans, i + 1) & kLine;
    if (spans[i].roles & kParagraph && !just_opened) block = 0;
    if (spans[i].roles & kSentence && !numbering && !last_on_line) block = 0;
    // A list with bullets ends at the first line that has none.
    if (spans[i].roles & kLine && i + 1 < std::ssize(spans)) {
      const bool bullet = spans[i + 1].roles & kBullet || items[spans[i + 1].first].kind == Kind::number;
      if (just_opened) bulleted_ = bullet;
      if (bulleted_ ? !bullet : roles_at(spans, i - 1) & kSentence) block = 0;
    }
    if (spans[i].roles & kBox || spans[i].answer) block = 0;
    open = listed = block;
    in_parentheses = false;
  }

  void start(std::uint8_t contexts, bool is_brief) {
    brief = is_brief ? brief | (contexts & ~open) : brief & ~contexts;
    open |= contexts;
    spared = false;
    n_words = 0;
  }

 private:
  bool bulleted_ = false;
};

}  // namespace

void find_cues(const Items& items, const Words& words, const Lexicon& lexicon, Spans& spans) {
  const auto ends_answer = [&](int i) {
    return i == std::ssize(items) || (!items[i].written() && words.spelling(items[i].word) != ":");
  };
  spans.clear();
  for (int i = 0; i < std::ssize(items); i = spans.back().last + 1) {
    const bool after_separator = !spans.empty() && spans.back().roles & (kSeparator | kLine);
    Span& span = spans.emplace_back();
    span.first = span.last = i;
    span.content = items[i].kind == Kind::word && !items[i].dropped;
    lexicon.cues[items[i].language].walk(std::span(items).subspan(i), [&](int length, Roles roles) {
      if (roles == 0) return;
      // "No history" answers a question only where an answer stands. Elsewhere its words are cues of their own.
      const bool only_answers = (roles & ~(kAnswer | role(Group::answer, kAnyContext))) == 0;
      if (length > 1 && only_answers && !(after_separator && ends_answer(i + length))) return;
      span.last = i + length - 1;
      span.roles = roles;
    });
  }
}

void mark_backwards(Spans& spans, int end, std::uint8_t contexts) {
  bool in_list = false;
  // Each pass takes one entry, and the earlier ones only if they are bare nouns of a list that has a conjunction.
  for (int last = end - 1; last >= 0; --last) {
    const Entry entry = entry_ending_at(spans, last);
    const Roles before = roles_at(spans, entry.first - 1);
    if (in_list && (entry.has_verb || before & kTurn || entry.n_words > kLongestEntry)) return;
    for (; last >= entry.first; --last) spans[last].contexts |= contexts;
    in_list |= (before & (kAnd | kOr)) != 0;
    if (!in_list || !(before & kJoint)) return;
  }
}

void mark_scopes(Items& items, Spans& spans) {
  find_lists(spans);
  Scopes scopes;
  for (int i = 0; i < std::ssize(spans); ++i) {
    Span& span = spans[i];
    // "Reports" turns a sentence, but not in "if reports fever".
    const std::uint8_t just_supposed = contexts(roles_at(spans, i - 1), Group::after) & kHypothetical;
    scopes.open &= ~(contexts(span.roles, Group::turn) & ~just_supposed);
    scopes.punctuate(items, spans, i);
    span.contexts |= scopes.open & ~(scopes.spared ? kNegated : 0);
    scopes.spared |= (span.roles & kSpares) != 0;
    if (span.roles & kNextWord && i + 1 < std::ssize(spans)) spans[i + 1].contexts |= kNegated;
    // A cue that can look both ways looks back if a word stands there: "cultures negative", "negative cultures".
    if (span.roles & kBackward && (follows_term(items, span) || !(span.roles & kForward))) {
      mark_backwards(spans, i, contexts(span.roles, Group::before));
    } else if (span.roles & kForward) {
      scopes.start(contexts(span.roles, Group::after), span.roles & kShort);
    }
  }
  for (const Span& span : spans) {
    const bool negates =
        contexts(span.roles, Group::after) & kNegated || contexts(span.roles, Group::before) & kNegated;
    // "Negative for" only negates. In "does not have", a stop word negates, and the rest are words like any other.
    const bool has_own_words = contexts(span.roles, Group::after) & kNegated && items[span.first].dropped;
    const bool says_nothing_else = (negates && !has_own_words) || span.roles & kNextWord ||
                                   (span.answer && !(contexts(span.roles, Group::answer) & kFamily));
    for (int i = span.first; i <= span.last; ++i) {
      items[i].contexts = span.contexts | (has_own_words && i > span.first ? kNegated : 0);
      items[i].dropped |= says_nothing_else || (negates && i == span.first);
    }
  }
}

}  // namespace phenomix::text
