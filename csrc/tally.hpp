// What one thread has drawn in a sweep: a list of (token, phenotype) pairs for each block of tokens.
// Counting the lists takes time in proportion to the tokens, however many threads wrote them. Tables of counts would
// each have to be merged whole.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "phi.hpp"

namespace phenomix {

class TokenTally {
 public:
  explicit TokenTally(int n_blocks) : lists_(n_blocks) {}

  void add(int token, int phenotype, int stride) {
    const auto place = static_cast<unsigned>(token);
    List& list = lists_[place / token_block];
    if (list.next == list.cells.data() + list.cells.size()) [[unlikely]]
      grow(list);
    *list.next++ = static_cast<std::uint16_t>(place % token_block * stride + phenotype);
  }

  // Places in a table of the block's tokens by phenotypes.
  std::span<const std::uint16_t> cells(int block) const { return {lists_[block].cells.data(), lists_[block].next}; }

  void clear() {
    for (List& list : lists_) {
      // A thread that once stole much of the work would otherwise keep the memory for good.
      if (const auto used = static_cast<std::size_t>(list.next - list.cells.data());
          list.cells.size() > 2 * used + 4096)
        list.cells = std::vector<std::uint16_t>(used);
      list.next = list.cells.data();
    }
  }

 private:
  struct List {
    std::vector<std::uint16_t> cells;
    std::uint16_t* next = nullptr;
  };

  [[gnu::noinline]] static void grow(List& list) {
    const std::size_t size = list.cells.size();
    list.cells.resize(size + size / 4 + 32);
    list.next = list.cells.data() + size;
  }

  std::vector<List> lists_;
};

}  // namespace phenomix
