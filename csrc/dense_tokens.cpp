#include "dense_tokens.hpp"

#include <numeric>

namespace phenomix {

DenseTokens::DenseTokens(const Records& records, const ActivationState& state, Table<std::int32_t>& patient_counts,
                         int n_threads)
    : records_(records), state_(state), patient_counts_(patient_counts) {
  const int n_phenotypes = state.activations.n_columns();
  require(patient_counts.has_shape(records.n_patients(), n_phenotypes) && patient_counts.within(0, max_record_length),
          "patient counts must be patients by phenotypes, and not negative");
  workspaces_.assign(n_threads, {{n_phenotypes, records}, {batch, n_phenotypes}});
}

double DenseTokens::draw(const Phi& phi, PhenotypeStep& phenotypes, ActivationStep* activations, Threads& threads,
                         Random shared_random) {
  std::vector<double> log_likelihoods(records_.n_blocks());
  threads.run(records_.n_blocks(), [&](int block, int thread) {
    auto& [scratch, theta] = workspaces_[thread];
    Random random = shared_random.child(block);
    const int end = records_.block_starts[block + 1];
    double log_likelihood = 0;
    for (int first = records_.block_starts[block]; first < end; first += batch) {
      const int last = std::min(first + batch, end);
      draw_theta(first, last, theta, random);
      std::fill(patient_counts_[first], patient_counts_[last], 0);
      for (int d = first; d < last; ++d)
        log_likelihood += path_.allocate(records_[d], theta[d - first], phi, patient_counts_[d],
                                         phenotypes.tally(thread), scratch, random);
    }
    log_likelihoods[block] = log_likelihood;
    if (activations) activations->draw_block(block, thread, [&](int d) { return patient_counts_[d]; }, random);
  });
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

// Theta_d ~ Dirichlet(r_d + n_d), left unnormalised.
void DenseTokens::draw_theta(int first, int last, Table<float>& theta, Random& random) const {
  for (int d = first; d < last; ++d) dirichlet_parameters(state_.activations[d], state_.strengths, theta[d - first]);
  const int n = (last - first) * theta.stride();
  path_.add_counts(theta[0], patient_counts_[first], n, theta[0]);
  path_.gammas({theta[0], static_cast<std::size_t>(n)}, random);
}

}  // namespace phenomix
