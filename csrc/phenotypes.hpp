// Phi_sp ~ Dirichlet(gamma + n_sp), for all sources and phenotypes, from the tokens that each thread has tallied.
#pragma once

#include "tally.hpp"
#include "threads.hpp"
#include "vector/path.hpp"

namespace phenomix {

class PhenotypeStep {
 public:
  // `prior` is gamma, tokens by phenotypes.
  PhenotypeStep(Phi& phi, Table<float> prior, int n_threads);

  TokenTally& tally(int thread) { return tallies_[thread]; }

  // Draws one block's weights from Gamma(gamma + n), and adds the counts to `kept` if there is one.
  void draw_block(int block, int thread, Table<float>* kept, Random random);

  // Once every block is drawn: finds the scales, and empties the tallies.
  void finish(Threads& threads, Random random);

 private:
  void redraw_in_logarithms(int source, int phenotype, Random& random);

  const VectorPath& path_ = chosen_path();
  Phi& phi_;
  Table<float> prior_;
  std::vector<TokenTally> tallies_;
  std::vector<Table<std::int32_t>> counts_;  // A thread's working memory for one block.
};

void check_token_prior(const Table<float>& prior, const Records& records, int n_phenotypes);

}  // namespace phenomix
