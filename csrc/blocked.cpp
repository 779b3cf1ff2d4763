#include "blocked.hpp"

#include "dense_tokens.hpp"
#include "sparse_tokens.hpp"
#include "special.hpp"

namespace phenomix {

namespace {

BlockedState checked(BlockedState state, const Records& records, const Table<float>& token_prior,
                     const Table<float>& phi) {
  const int n_phenotypes = state.activations.n_columns();
  check_strengths(state.strengths, n_phenotypes);
  check_activations(state.activations, records);
  check_token_prior(token_prior, records, n_phenotypes);
  require(phi.has_shape(records.n_tokens(), n_phenotypes) && state.kept_counts.has_shape(phi.n_rows(), n_phenotypes),
          "phi and the kept counts must be tokens by phenotypes");
  return state;
}

}  // namespace

BlockedSampler::BlockedSampler(const Records& records, std::optional<Priors> priors, Table<float> token_prior,
                               Table<float> phi, BlockedState state, std::uint64_t seed, int n_threads,
                               Interrupt interrupt)
    : state_(checked(std::move(state), records, token_prior, phi)),
      random_(seed),
      threads_(n_threads, std::move(interrupt)),
      phi_(records, std::move(phi)),
      phenotypes_(phi_, std::move(token_prior), n_threads) {
  threads_.run(phi_.n_blocks(), [&](int block, int) { phi_.sum_block(block); });
  phi_.find_scales(threads_);
  if (auto* const counts = std::get_if<Table<std::int32_t>>(&state_.assignments))
    tokens_ = std::make_unique<DenseTokens>(records, state_, *counts, n_threads);
  else
    tokens_ = std::make_unique<SparseTokens>(records, state_, std::get<std::vector<std::uint16_t>>(state_.assignments),
                                             threads_);
  if (priors) activations_.emplace(records, *priors, state_, n_threads);
}

double BlockedSampler::sweep(bool keep) {
  const Random random = random_.child(state_.n_sweeps++), for_phi = random.child(1), for_strengths = random.child(2);
  ActivationStep* const activations = activations_ ? &*activations_ : nullptr;
  const double log_likelihood = tokens_->draw(phi_, phenotypes_, activations, threads_, random.child(0));

  // Given Z and A, Phi and the strengths are independent, so the threads share both without waiting in between.
  const int n_strengths = activations ? static_cast<int>(state_.strengths.size()) : 0;
  const std::int64_t n_blocks = phi_.n_blocks(), n_tasks = std::max<std::int64_t>(n_blocks, n_strengths);
  threads_.run(static_cast<int>(n_tasks), [&](int task, int thread) {
    // Both kinds are spread evenly over the tasks. B* has the most to sum, so it comes first.
    for (auto i = task * std::int64_t{n_strengths} / n_tasks; i < (task + 1) * std::int64_t{n_strengths} / n_tasks; ++i)
      activations->draw_globals(n_strengths - 1 - static_cast<int>(i), !keep, for_strengths.child(i));
    for (auto block = task * n_blocks / n_tasks; block < (task + 1) * n_blocks / n_tasks; ++block)
      phenotypes_.draw_block(static_cast<int>(block), thread, keep ? &state_.kept_counts : nullptr,
                             for_phi.child(block));
  });
  phenotypes_.finish(threads_, random.child(3));
  return log_likelihood;
}

std::vector<double> BlockedSampler::prevalences() const {
  std::vector<double> prevalences = state_.logit_prevalences;
  for (double& c : prevalences) c = logistic(c);
  return prevalences;
}

}  // namespace phenomix
