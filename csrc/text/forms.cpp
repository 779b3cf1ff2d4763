// The parts of a note that are not prose: templates' answers, tick boxes and sections.
#include "text/context.hpp"

namespace phenomix::text {
namespace {

constexpr int kLongestLabel = 5;  // Words before a colon.

// The place of the colon after a label that starts at span `i`, or -1.
int colon_after_label(const Items& items, const Spans& spans, int i) {
  for (int end = i; end <= i + kLongestLabel && end < std::ssize(spans); ++end) {
    if (spans[end].roles & kColon) return end > i ? end : -1;
    if (!items[spans[end].first].written() && spans[end].roles != 0) break;
  }
  return -1;
}

// "[ ] Yes [x] No", which is an answer wherever it stands.
bool is_ticked_answer(const Items& items, const Span& span) {
  return span.roles & kBareAnswer &&
         !(items[span.first].written() && items[span.last].written() && span.last < span.first + 2);
}

bool is_answer(const Items& items, const Spans& spans, int i, bool line_of_answers) {
  const Roles before = roles_at(spans, i - 1), after = roles_at(spans, i + 1);
  if (!(spans[i].roles & kAnswer)) return false;
  if (is_ticked_answer(items, spans[i])) return true;
  if (line_of_answers && spans[i].roles & kBareAnswer && items[spans[i].first].letter_case == Case::title &&
      !(before & (kLine | kSentence | kSeparator)))
    return true;
  const bool alone = before & kLine && after & kLine;
  if (!(before & kSeparator) && !(spans[i].roles & kBareAnswer) && !(alone && roles_at(spans, i - 2) & kSeparator))
    return false;
  if (after & (kLine | kSentence | kSemicolon | kClose)) return true;
  if (after & (kComma | kOpen | kBullet | kAnd)) return before & kSeparator;
  // "Asthma: No Gout: Yes"
  const int colon = colon_after_label(items, spans, i + 1);
  return before & kSeparator && colon >= 0 && roles_at(spans, colon + 1) & kAnswer;
}

// Whether the line that ends with span `last` may be what a line such as "No" answers.
bool is_unanswered(const Spans& spans, int last) {
  return last >= 0 && !spans[last].answer && (spans[last].roles & kSeparator || !(spans[last].roles & kSentence));
}

void mark_question(Spans& spans, int answer, std::uint8_t contexts) {
  int end = answer;
  while (end > 0 && spans[end - 1].roles & (kSeparator | kComma | kLine) && !(spans[end - 1].roles & kParagraph)) --end;
  mark_backwards(spans, end, contexts);
}

// Spans `first` to `end` are one line.
void mark_line(const Items& items, Spans& spans, int first, int end) {
  const bool boxes_follow = spans[end - 1].roles & kBox && !(spans[first].roles & kBox);
  const bool line_of_answers = spans[end - 1].roles & kBareAnswer;  // "Asthma No Gout Yes"
  std::uint8_t ahead = 0;
  for (int i = first; i < end; ++i) {
    Span& span = spans[i];
    const std::uint8_t gives = contexts(span.roles, Group::answer);
    const bool box = span.roles & kBox;
    if (!box && !is_answer(items, spans, i, line_of_answers)) {
      if (span.roles & kSentence) ahead = 0;
      span.contexts |= ahead;
      continue;
    }
    const bool leads = box ? !boxes_follow : i == first && i + 1 < end && is_ticked_answer(items, span);
    ahead = leads ? gives : 0;
    if (!leads && (i > first || is_unanswered(spans, i - 2))) mark_question(spans, i, gives);
    span.roles &= kBox | kBareAnswer | role(Group::answer, kAnyContext);
    span.answer = true;
  }
}

bool is_heading(const Items& items, const Spans& spans, int i) {
  if (!(spans[i].roles & kHeading)) return false;
  const Roles before = roles_at(spans, i - 1), after = roles_at(spans, i + 1);
  if (after & kColon) return true;
  if (!(before & (kLine | kSentence | kBullet)) || i + 2 >= std::ssize(spans)) return false;
  // Alone on its line, "Allergies" may be an entry in a list of problems.
  const bool stands_out = before & kParagraph || items[spans[i].first].letter_case == Case::capitals;
  const bool doubtful = contexts(spans[i].roles, Group::heading) == kHypothetical && !stands_out;
  return after & (kLine | kBullet | kSemicolon) && !doubtful;
}

struct Section {
  std::uint8_t contexts = 0;
  bool inline_text = false;  // Its text starts on the heading's line.
  bool in_capitals = false, has_text = false, names_relative = false;

  // Whether span `i` starts a heading that is in no list, and not an entry such as "Mother:" or "Asthma: no".
  bool meets_heading(const Items& items, const Spans& spans, int i) const {
    const int colon = roles_at(spans, i - 1) & (kLine | kSentence) ? colon_after_label(items, spans, i) : -1;
    if (colon < 0 || (in_capitals && !inline_text && items[spans[i].first].letter_case != Case::capitals)) return false;
    for (int j = i; j <= colon + 1 && j < std::ssize(spans); ++j)
      if (spans[j].answer || spans[j].roles & role(Group::after, kFamily)) return false;
    return true;
  }

  bool ends_at(const Items& items, const Spans& spans, int i) const {
    const Roles roles = spans[i].roles;
    if (!has_text) return (spans[i].answer && !(roles & kBox)) || (!inline_text && meets_heading(items, spans, i));
    if (roles & kParagraph) return true;
    if (inline_text && roles & kLine) return !(roles_at(spans, i + 1) & (kBullet | kBox));
    if (inline_text && roles & kSentence && contexts == kHypothetical) return true;
    const bool starts_sentence = roles_at(spans, i - 1) & (kLine | kSentence);
    if (starts_sentence && (roles & kPatient || (roles & kPronoun && !names_relative))) return true;
    return meets_heading(items, spans, i);
  }
};

}  // namespace

void mark_answers(const Items& items, Spans& spans) {
  for (int first = 0, i = 0; i <= std::ssize(spans); ++i) {
    if (!(roles_at(spans, i) & kLine)) continue;
    if (i > first) mark_line(items, spans, first, i);
    first = i + 1;
  }
}

void mark_sections(const Items& items, Spans& spans) {
  Section section;
  for (int i = 0; i < std::ssize(spans); ++i) {
    Span& span = spans[i];
    if (is_heading(items, spans, i)) {
      section = {.contexts = contexts(span.roles, Group::heading),
                 .inline_text = !((roles_at(spans, i + 1) | roles_at(spans, i + 2)) & kLine),
                 .in_capitals = items[span.first].letter_case == Case::capitals};
      span.roles = kHeading | role(Group::turn, kAnyContext);
    } else if (section.contexts != 0) {
      if (section.ends_at(items, spans, i)) section = {};
      section.has_text |= items[span.first].written();
      section.names_relative |= (span.roles & role(Group::after, kFamily)) != 0;
    }
    span.contexts |= section.contexts;
  }
}

}  // namespace phenomix::text
