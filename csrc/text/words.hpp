// Every distinct spelling gets a number, so that the rest of the reader compares numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace phenomix::text {

using Languages = std::uint16_t;  // A bit for each language.
inline constexpr int kMaxLanguages = 16;

// What the lists say of one spelling.
struct Word {
  Languages votes = 0;  // The languages of which it is evidence.
  Languages stop = 0;

  bool leads = false;     // It ends a cue that looks forward, so a line that ends with it goes on.
  bool answers = false;   // It can answer a template's question.
  bool numbered = false;  // A number after it names something, as in "type 2".
  bool lettered = false;  // A letter after it names something, as in "hepatitis B".
  bool unit = false;      // A number before it is a measurement.
  int abbreviation = -1;  // Its place among the lexicon's abbreviations.
};

class Words {
 public:
  int size() const { return static_cast<int>(words_.size()); }
  Word& operator[](int number) { return words_[number]; }
  const Word& operator[](int number) const { return words_[number]; }

  std::string_view spelling(int number) const {
    return std::string_view(letters_).substr(starts_[number], starts_[number + 1] - starts_[number]);
  }

  int number(std::string_view text) {
    int& slot = find(text);
    if (slot >= 0) return slot;
    slot = size();
    letters_ += text;
    starts_.push_back(letters_.size());
    words_.emplace_back();
    if (2 * words_.size() > slots_.size()) grow();
    return size() - 1;
  }

 private:
  // FNV-1a, with its high bits folded in. On words it is faster than the library's hash.
  static std::size_t hash(std::string_view text) {
    std::uint64_t value = 0xCBF29CE484222325;
    for (const char letter : text) value = (value ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
    return value ^ value >> 32;
  }

  // Open addressing, so that a copy of the whole table is a few block copies.
  int& find(std::string_view text) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash(text) & mask;
    while (slots_[at] >= 0 && spelling(slots_[at]) != text) at = (at + 1) & mask;
    return slots_[at];
  }

  void grow() {
    slots_.assign(4 * slots_.size(), -1);
    for (int number = 0; number < size(); ++number) find(spelling(number)) = number;
  }

  std::string letters_;
  std::vector<std::size_t> starts_{0};
  std::vector<Word> words_;
  std::vector<int> slots_ = std::vector<int>(1024, -1);
};

}  // namespace phenomix::text
