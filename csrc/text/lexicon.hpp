// A reader's lists, compiled: its words, and tries of its cues and phrases.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "text/items.hpp"
#include "text/roles.hpp"

namespace phenomix::text {

// Runs of words, each with a value. The first step is an index, and each later one a search of a few sorted words.
template <class Value>
class Trie {
 public:
  Value& at(std::span<const Item> run) {
    if (run[0].word >= std::ssize(roots_)) roots_.resize(run[0].word + 1, -1);
    if (roots_[run[0].word] < 0) roots_[run[0].word] = add_node();
    int node = roots_[run[0].word];
    for (const Item& item : run.subspan(1)) {
      int next = child(node, item.word);
      if (next < 0) {
        next = add_node();
        auto& edges = nodes_[node].edges;
        edges.insert(std::ranges::lower_bound(edges, item.word, {}, &Edge::word), {item.word, next});
      }
      node = next;
    }
    return nodes_[node].value;
  }

  // Calls visit(length, value) for each start of `items` that is a run or the start of one, shortest first.
  template <class Visit>
  void walk(std::span<const Item> items, Visit visit) const {
    int node = items[0].word < std::ssize(roots_) ? roots_[items[0].word] : -1;
    for (int length = 1; node >= 0; ++length) {
      visit(length, nodes_[node].value);
      node = length < std::ssize(items) ? child(node, items[length].word) : -1;
    }
  }

 private:
  struct Edge {
    int word, node;
  };
  struct Node {
    Value value{};
    std::vector<Edge> edges;
  };

  int add_node() {
    nodes_.emplace_back();
    return static_cast<int>(nodes_.size()) - 1;
  }

  int child(int node, int word) const {
    const auto& edges = nodes_[node].edges;
    const auto found = std::ranges::lower_bound(edges, word, {}, &Edge::word);
    return found != edges.end() && found->word == word ? found->node : -1;
  }

  std::vector<int> roots_;
  std::vector<Node> nodes_;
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
