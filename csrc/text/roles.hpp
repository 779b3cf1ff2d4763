// What a cue does. The names are those of the lists in the cue files, which docs/reference/cues.md explains.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace phenomix::text {

// An item may be in several contexts. The first of them in this order is its token's.
enum Context : std::uint8_t { kNegated = 1, kFamily = 2, kHypothetical = 4, kAnyContext = 7 };

using Roles = std::uint64_t;

// Five groups of roles have a bit for each context.
enum class Group { after = 0, before = 3, heading = 6, answer = 9, turn = 12 };

constexpr Roles role(Group group, unsigned contexts) { return Roles{contexts} << static_cast<int>(group); }
constexpr std::uint8_t contexts(Roles roles, Group group) { return roles >> static_cast<int>(group) & kAnyContext; }

inline constexpr Roles kFalseCue = Roles{1} << 15, kShort = kFalseCue << 1, kNextWord = kShort << 1,
                       kHeading = kNextWord << 1, kAnswer = kHeading << 1, kBareAnswer = kAnswer << 1,
                       kVerb = kBareAnswer << 1, kPatient = kVerb << 1, kPronoun = kPatient << 1, kAnd = kPronoun << 1,
                       kOr = kAnd << 1, kComma = kOr << 1, kColon = kComma << 1, kSeparator = kColon << 1,
                       kSemicolon = kSeparator << 1, kOpen = kSemicolon << 1, kClose = kOpen << 1,
                       kSentence = kClose << 1, kLine = kSentence << 1, kParagraph = kLine << 1, kBox = kParagraph << 1,
                       kBullet = kBox << 1, kSpares = kBullet << 1, kClauseTurn = kSpares << 1;

inline constexpr std::pair<std::string_view, Roles> kNamedRoles[] = {
    {"negated_after", role(Group::after, kNegated)},
    {"negated_clause", role(Group::after, kNegated) | kShort},
    {"negated_word", kNextWord},
    {"negated_before", role(Group::before, kNegated)},
    {"negated_answer", role(Group::answer, kNegated) | kAnswer},
    {"family_after", role(Group::after, kFamily)},
    {"family_before", role(Group::before, kFamily)},
    {"family_heading", role(Group::heading, kFamily) | kHeading},
    {"family_answer", role(Group::answer, kFamily) | kAnswer},
    {"hypothetical_after", role(Group::after, kHypothetical)},
    {"hypothetical_clause", role(Group::after, kHypothetical) | kShort},
    {"hypothetical_before", role(Group::before, kHypothetical)},
    {"hypothetical_heading", role(Group::heading, kHypothetical) | kHeading},
    {"hypothetical_answer", role(Group::answer, kHypothetical) | kAnswer},
    {"affirmed_heading", kHeading},
    {"affirmed_answer", kAnswer},
    {"bare_answer", kBareAnswer},
    {"false_cue", kFalseCue},
    {"spares", kSpares},
    {"turn", role(Group::turn, kNegated | kHypothetical)},

    {"clause_turn", kClauseTurn},
    {"family_turn", role(Group::turn, kFamily)},
    {"patient", role(Group::turn, kFamily) | kPatient},
    {"pronoun", kPronoun},
    {"verb", kVerb},
    {"and", kAnd},
    {"or", kOr},
};

// Punctuation means the same in every language.
inline constexpr std::pair<std::string_view, Roles> kMarkRoles[] = {
    {",", kComma},
    {":", kColon | kSeparator},
    {"=", kSeparator},
    {"-", kSeparator | kBullet},
    {"*", kBullet},
    {";", kSemicolon},
    {"|", kSemicolon | kSeparator},
    {"(", kOpen | kSeparator},
    {")", kClose},
    {".", kSentence},
    {"!", kSentence},
    {"?", kSentence | kSeparator},
    {"\n", kLine},
    {"¶", kLine | kParagraph},
    {"☑", kBox},
    {"☐", kBox | role(Group::answer, kNegated)},
};

}  // namespace phenomix::text
