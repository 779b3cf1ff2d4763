// A note as a row of items: words, numbers, punctuation, tick boxes and the line breaks that end something.
#pragma once

#include <functional>
#include <unordered_map>

#include "text/words.hpp"

namespace phenomix::text {

enum class Kind : std::uint8_t {
  word,    // May be a token.
  letter,  // One letter, or an elided one such as the French d'.
  number,  // Starts with a digit, or is too long or has too many digits to be a word.
  mark,
  line,
};

enum class Case : std::uint8_t { lower, title, capitals };

struct Item {
  int word;
  int start, end;  // In characters.
  Kind kind;
  Case letter_case = Case::lower;
  std::uint8_t language = 0;
  std::uint8_t contexts = 0;  // The bits of roles.hpp.
  bool dropped = false;       // A stop word, or a word that only negates.

  bool written() const { return kind <= Kind::number; }
};

using Items = std::vector<Item>;

// A character beyond ASCII. The caller has Unicode's tables, and is asked once for each character.
struct Character {
  std::string folded;  // Letters, one mark, or nothing for a character that is ignored.
  bool letter, upper;
};
using Fold = std::function<Character(char32_t)>;

class Splitter {
 public:
  Splitter(Words& words, const Fold& fold) : words_(words), fold_(fold) {}

  // `text` is UTF-8. A broken sequence is read as a space.
  void split(std::string_view text, Items& items);

 private:
  const Character& peek(std::size_t& width);
  char byte(std::size_t ahead) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  void skip(std::size_t n_bytes);
  bool skip_mask();
  bool continues_word();
  Item read_word();
  void read_mark(Items& items);
  void read_line_break(Items& items);

  Words& words_;
  const Fold& fold_;
  std::unordered_map<char32_t, Character> characters_;
  std::string_view text_;
  std::string spelling_;
  std::size_t at_ = 0, next_bracket_ = 0;
  int place_ = 0;
};

// Removes the line breaks that only wrap a sentence.
void join_wrapped_lines(Items& items, const Words& words);

// Gives each sentence a language, and drops that language's stop words unless they are written as acronyms.
void find_languages(Items& items, const Words& words);

}  // namespace phenomix::text
