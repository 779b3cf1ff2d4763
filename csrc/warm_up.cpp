#include "warm_up.hpp"

#include <numeric>

#include "phenotypes.hpp"

namespace phenomix {

namespace {

// These were chosen by held-out likelihood on eicu, ohsumed and simulated long records.
constexpr int n_iterations = 2;    // For each patient in each pass.
constexpr float smoothing = 0.1f;  // Added to gamma, so that a token can still enter a phenotype.
constexpr double first_memory = 0.125, last_memory = 0.6;  // The share of a pass that the expected counts remember.
constexpr std::int64_t most_minibatches = 12;

// A minibatch updates all of Phi, so it should have this many entries for each row.
constexpr std::int64_t entries_a_token = 8;

WarmUpState checked(WarmUpState state, const Records& records, const Table<float>& token_prior) {
  const int n_phenotypes = state.activations.n_columns();
  check_strengths(state.strengths, n_phenotypes);
  check_activations(state.activations, records);
  check_token_prior(token_prior, records, n_phenotypes);
  check_theta(state.theta, records, n_phenotypes);
  require(state.token_counts.has_shape(records.n_tokens(), n_phenotypes) && state.token_counts.within(0, 1e10),
          "expected counts must be tokens by phenotypes, and not negative");
  return state;
}

}  // namespace

WarmUp::WarmUp(const Records& records, Table<float> token_prior, WarmUpState state, std::uint64_t n_passes,
               int n_threads, Interrupt interrupt)
    : records_(records),
      state_(checked(std::move(state), records, token_prior)),
      token_prior_(std::move(token_prior)),
      n_passes_(n_passes),
      threads_(n_threads, std::move(interrupt)),
      phi_(records, state_.token_counts),
      scratches_(n_threads, {state_.theta.n_columns(), records}) {
  const std::int64_t affordable = records.n_entries() / (entries_a_token * (records.n_tokens() + 1));
  minibatches_.resize(
      std::min<std::int64_t>(std::clamp<std::int64_t>(affordable, 1, most_minibatches), records.n_blocks()));
  for (int block = 0; block < records.n_blocks(); ++block)
    minibatches_[block % minibatches_.size()].blocks.push_back(block);
  threads_.run(static_cast<int>(minibatches_.size()),
               [&](int number, int) { minibatches_[number].index = {records, minibatches_[number].blocks}; });
  for (Scratch& scratch : scratches_) scratch.likelihoods = {1, std::max(records.most_distinct, records.n_patients())};
  threads_.run(phi_.n_blocks(), [&](int block, int) { set_weights(block); });
  normalise();
}

double WarmUp::sweep() {
  const double progress = std::min(static_cast<double>(++state_.n_sweeps) / static_cast<double>(n_passes_), 1.0);
  const double memory = 1 / std::lerp(1 / first_memory, 1 / last_memory, progress);
  std::vector<double> log_likelihoods(records_.n_blocks());
  for (const auto& minibatch : minibatches_) {
    if (minibatch.index.length == 0) continue;
    const double share = static_cast<double>(minibatch.index.length) / static_cast<double>(records_.length);
    const auto step = static_cast<float>(std::min(share / memory, 1.0));
    threads_.run(static_cast<int>(minibatch.blocks.size()), [&](int task, int thread) {
      log_likelihoods[minibatch.blocks[task]] = update_patients(minibatch.blocks[task], thread);
    });
    threads_.run(phi_.n_blocks(), [&](int block, int thread) { update_tokens(block, thread, minibatch.index, step); });
    normalise();
  }
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

double WarmUp::update_patients(int block, int thread) {
  Scratch& scratch = scratches_[thread];
  float *const counts = scratch.rows[0], *const r = scratch.rows[1];
  const int stride = state_.theta.stride();
  double log_likelihood = 0;
  for (int d = records_.block_starts[block]; d < records_.block_starts[block + 1]; ++d) {
    float* const theta = state_.theta[d];
    dirichlet_parameters(state_.activations[d], state_.strengths, r);
    for (int iteration = 0; iteration < n_iterations; ++iteration) {
      path_.expect(records_[d], theta, phi_.weights, counts, scratch.likelihoods[0]);
      if (iteration + 1 == n_iterations)
        log_likelihood += path_.log_likelihood(records_[d], theta, stride, scratch.likelihoods[0]);
      for (int p = 0; p < stride; ++p) theta[p] = r[p] + counts[p] * counts[p] / (counts[p] + 1);
    }
  }
  return log_likelihood;
}

// A token's expected counts are a patient's with the roles exchanged. Summing by token keeps the threads apart.
void WarmUp::update_tokens(int block, int thread, const InvertedIndex& index, float step) {
  Scratch& scratch = scratches_[thread];
  float* const found = scratch.rows[0];
  const float gain = step * static_cast<float>(records_.length) / static_cast<float>(index.length);
  for (int v = phi_.first_token(block); v < phi_.first_token(block + 1); ++v) {
    float* const counts = state_.token_counts[v];
    path_.expect(index[v], phi_.weights[v], state_.theta, found, scratch.likelihoods[0]);
    for (int p = 0, n = state_.theta.n_columns(); p < n; ++p)
      counts[p] = std::max((1 - step) * counts[p] + gain * found[p], least_weight);
  }
  set_weights(block);
}

void WarmUp::set_weights(int block) {
  for (int v = phi_.first_token(block); v < phi_.first_token(block + 1); ++v) {
    float* const weights = phi_.weights[v];
    const float *const counts = state_.token_counts[v], *const prior = token_prior_[v];
    for (int p = 0, n = token_prior_.n_columns(); p < n; ++p) weights[p] = counts[p] + prior[p] + smoothing;
  }
  phi_.sum_block(block);
}

void WarmUp::normalise() {
  phi_.find_scales(threads_);
  threads_.run(phi_.n_blocks(), [&](int block, int) {
    phi_.for_each_source(block, [&](int source, int first, int last) {
      const float* const scales = phi_.scales[source];
      for (int v = first; v < last; ++v) {
        float* const weights = phi_.weights[v];
        for (int p = 0, n = phi_.weights.stride(); p < n; ++p) weights[p] = std::min(weights[p] * scales[p], 1.f);
      }
    });
  });
}

}  // namespace phenomix
