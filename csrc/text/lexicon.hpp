// A reader's lists, compiled: its words, and tries of its cues and phrases.
#pragma once

#include <array>
#include <span>

#include "text/items.hpp"
#include "text/roles.hpp"

namespace phenomix::text {

// Runs of words, each with a value.
template <class Value>
class Trie {
 public:
  Value& at(std::span<const Item> run) {
    int node = 0;
    for (const Item& item : run) {
      node = edges_.try_emplace(edge(node, item.word), static_cast<int>(values_.size())).first->second;
      if (node == static_cast<int>(values_.size())) values_.emplace_back();
    }
    return values_[node];
  }

  // Calls visit(length, value) for each start of `items` that is a run or the start of one, shortest first.
  template <class Visit>
  void walk(std::span<const Item> items, Visit visit) const {
    int node = 0;
    for (std::size_t i = 0; i < items.size(); ++i) {
      const auto found = edges_.find(edge(node, items[i].word));
      if (found == edges_.end()) return;
      node = found->second;
      visit(static_cast<int>(i + 1), values_[node]);
    }
  }

 private:
  static std::uint64_t edge(int node, int word) { return static_cast<std::uint64_t>(node) << 32 | word; }

  std::unordered_map<std::uint64_t, int> edges_;
  std::vector<Value> values_{1};
};

struct Phrase {
  std::vector<int> tokens;
  int hidden = -1;  // A word of the phrase that does not count by itself there.
};

struct Abbreviation {
  Items long_form;
  Languages languages;
  bool needs_capitals;
  int earlier;  // The one that was added before it with the same spelling, or -1.
};

class Lexicon {
 public:
  explicit Lexicon(Fold fold_character);

  // `list` is the name of a list of cues or of words.
  void add(std::string_view list, int language, std::string_view text);
  void add_abbreviation(std::string_view text, std::string_view long_form, Languages languages, bool needs_capitals);
  // `written` is one way to write the phrase. Add the lists and abbreviations first.
  void add_phrase(std::string_view written, std::string_view token, std::string_view hidden);

  // What the item stands for, or null.
  const Items* long_form(const Item& item) const;

  Fold fold;
  Words words;
  std::array<Trie<Roles>, kMaxLanguages> cues;
  Trie<Phrase> phrases;
  std::vector<Abbreviation> abbreviations;

 private:
  Items split(std::string_view text);
  void add_cue(const Items& run, int language, Roles roles);
};

}  // namespace phenomix::text
