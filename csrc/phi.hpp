// Phi, held as weights whose columns need not sum to one: phi_spv = weights[v][p] * scales[s][p].
// Whoever reads a row scales it or Theta, which saves a pass over the whole table in each sweep.
#pragma once

#include <algorithm>

#include "records.hpp"
#include "table.hpp"
#include "threads.hpp"

namespace phenomix {

// Theta and Phi never fall below this, so that their product is neither zero nor a slow subnormal number.
inline constexpr float least_weight = 1e-18f;

// Tokens are shared among threads in blocks of this many. A place in a block's table then fits in 16 bits.
inline constexpr int token_block = 32;
static_assert(token_block * max_phenotypes <= 1 << 16);

class Phi {
 public:
  Phi(const Records& records, Table<float> weights);

  int n_blocks() const { return (weights.n_rows() + token_block - 1) / token_block; }
  int first_token(int block) const { return std::min(block * token_block, weights.n_rows()); }

  // Calls visit(source, first, last) for each run of a block's tokens that is of one source.
  void for_each_source(int block, const auto& visit) const {
    const int end = first_token(block + 1);
    for (int first = first_token(block); first < end;) {
      const auto next_start = std::ranges::upper_bound(source_starts, first);
      const int source = static_cast<int>(next_start - source_starts.begin()) - 1, last = std::min(*next_start, end);
      visit(source, first, last);
      first = last;
    }
  }

  // After a change to the weights, sum each changed block, and then find the scales.
  void sum_block(int block);
  void find_scales(Threads& threads);

  const std::vector<int>& source_starts;
  Table<float> weights, scales;

 private:
  Table<float> sums_;  // A row for each block and source that meet, numbered block + source.
};

// Checks that weights are from 0 to `most`, and lifts the zeros to the least weight.
void prepare_weights(Table<float>& weights, const Records& records, float most);

}  // namespace phenomix
