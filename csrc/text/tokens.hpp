// Notes to tokens: the steps in order, and then abbreviations, phrases and names such as "type 2".
#pragma once

#include "text/context.hpp"

namespace phenomix::text {

struct Token {
  int word;
  int start, end;
  std::uint8_t context;  // 0 affirmed, 1 negated, 2 family, 3 hypothetical.
  bool written;          // It is one word of the note, and no phrase or long form.
};

// Rewrites "type II" as "type 2", and "stage IIIb" as "stage 3b".
void spell_numerals(Items& items, Words& words);

// It keeps every spelling that it meets, so make a new one for each few megabytes.
class Reading {
 public:
  explicit Reading(const Lexicon& lexicon)
      : lexicon_(lexicon), words_(lexicon.words), splitter_(words_, lexicon.fold) {}

  // In order of place. They last until the next call.
  const std::vector<Token>& read(std::string_view note);

  const Words& words() const { return words_; }

 private:
  void expand_abbreviations();
  void add_phrases(int i);
  void add_name(int i);
  void add(int word, const Item& first, const Item& last, bool written);

  const Lexicon& lexicon_;
  Words words_;
  Splitter splitter_;
  Items items_, expanded_;
  Spans spans_;
  std::vector<int> as_written_;  // For each expanded item, the word of the note that ends with it, or -1.
  std::vector<std::pair<int, const Phrase*>> matches_;
  int hidden_ = -1, hidden_until_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace phenomix::text
