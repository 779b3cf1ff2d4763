#include "phenotypes.hpp"

#include <algorithm>
#include <cmath>

#include "model.hpp"

namespace phenomix {

void check_token_prior(const Table<float>& prior, const Records& records, int n_phenotypes) {
  require(prior.has_shape(records.n_tokens(), n_phenotypes), "the token prior must be tokens by phenotypes");
  require(prior.within(least_strength, most_strength), "the token prior must be from 1e-8 to 1e6");
}

PhenotypeStep::PhenotypeStep(Phi& phi, Table<float> prior, int n_threads)
    : phi_(phi),
      prior_(std::move(prior)),
      tallies_(n_threads, TokenTally(phi.n_blocks())),
      counts_(n_threads, {token_block, prior_.n_columns()}) {}

void PhenotypeStep::draw_block(int block, int thread, Table<float>* kept, Random random) {
  const int first = phi_.first_token(block), n = (phi_.first_token(block + 1) - first) * prior_.stride();
  std::int32_t* const counts = counts_[thread][0];
  std::fill_n(counts, n, 0);
  for (const TokenTally& tally : tallies_)
    for (const int cell : tally.cells(block)) ++counts[cell];
  if (kept) path_.add_counts((*kept)[first], counts, n, (*kept)[first]);
  path_.add_counts(prior_[first], counts, n, phi_.weights[first]);
  path_.gammas({phi_.weights[first], static_cast<std::size_t>(n)}, random);
  phi_.sum_block(block);
}

void PhenotypeStep::finish(Threads& threads, Random random) {
  for (TokenTally& tally : tallies_) tally.clear();
  phi_.find_scales(threads);
  // Where a phenotype has no token of a source, all its weights may underflow. A Dirichlet draw is independent of the
  // sum of its Gammas, so those with a small sum can be drawn again without bias.
  constexpr float largest_scale = 1e10f;
  bool redrawn = false;
  for (int source = 0; source < phi_.scales.n_rows(); ++source) {
    bool underflow = false;
    for (int p = 0; p < prior_.n_columns(); ++p)
      if (phi_.scales[source][p] > largest_scale) {
        redraw_in_logarithms(source, p, random);
        redrawn = underflow = true;
      }
    const int start = phi_.source_starts[source], end = phi_.source_starts[source + 1];
    for (int block = start / token_block; underflow && block * token_block < end; ++block) phi_.sum_block(block);
  }
  if (redrawn) phi_.find_scales(threads);
}

void PhenotypeStep::redraw_in_logarithms(int source, int phenotype, Random& random) {
  const int start = phi_.source_starts[source], end = phi_.source_starts[source + 1];
  std::vector<double> logs;
  for (int v = start; v < end; ++v) logs.push_back(random.log_gamma(prior_[v][phenotype]));
  const double peak = std::ranges::max(logs);
  for (int v = start; v < end; ++v)
    phi_.weights[v][phenotype] = std::max(static_cast<float>(std::exp(logs[v - start] - peak)), least_weight);
}

}  // namespace phenomix
