#include "activations.hpp"

#include "special.hpp"

namespace phenomix {

ActivationStep::ActivationStep(const Records& records, Priors priors, ActivationState& state, int n_threads)
    : records_(records), priors_(priors), state_(state), n_phenotypes_(state.activations.n_columns()) {
  priors.check();
  require(std::ssize(state.logit_prevalences) == n_phenotypes_ &&
              std::ranges::all_of(state.logit_prevalences, [](double x) { return std::fabs(x) < 1e20; }),
          "each phenotype needs finite log-odds of prevalence");
  require(std::ssize(state.steps) == n_phenotypes_ + 1, "each strength needs a step size");
  tallies_.assign(n_threads, {std::vector<Histogram>(n_phenotypes_ + 1), std::vector<int>(n_phenotypes_)});
  sums_log_q_ = {records.n_blocks(), n_phenotypes_ + 1};
  log_risings_ = {state.strengths.begin(), state.strengths.end()};
  for (int d = 0; d < records.n_patients(); ++d)
    labelled_.push_back(
        std::any_of(state.activations[d], state.activations[d + 1], [](int a) { return a & observed; }));
}

void ActivationStep::draw_block(int block, int thread, const CountsOf& counts_of, Random random) {
  const int first = records_.block_starts[block], last = records_.block_starts[block + 1];
  const int star = n_phenotypes_, stride = padded(n_phenotypes_);
  Table<float> rows(4, n_phenotypes_);
  float *const logit_prevalences = rows[0], *const gaps = rows[1], *const log_odds = rows[2], *const noise = rows[3];
  std::fill(logit_prevalences + star, logit_prevalences + stride, -certain);
  for (int p = 0; p < star; ++p) {
    logit_prevalences[p] = static_cast<float>(state_.logit_prevalences[p]);
    gaps[p] = static_cast<float>(state_.strengths[p] - state_.strengths[star]);
  }
  const std::vector<double> log_qs = draw_log_qs(first, last, random);
  std::vector<int> used(stride), active(stride);
  Tally& tally = tallies_[thread];
  double* const sums = sums_log_q_[block];
  std::fill_n(sums, star + 1, 0.0);

  for (int d = first; d < last; ++d) {
    std::uint8_t* const activations = state_.activations[d];
    const std::int32_t* const counts = counts_of(d);
    const double log_q = log_qs[d - first];
    const int n_used = path_.find_positive(counts, stride, used.data());
    for (int p = 0; p < stride; ++p) log_odds[p] = logit_prevalences[p] + gaps[p] * static_cast<float>(log_q);
    for (const int p : std::span(used).first(n_used))
      log_odds[p] += static_cast<float>(log_risings_[p](counts[p]) - log_risings_[star](counts[p]));
    if (labelled_[d])
      for (int p = 0; p < stride; ++p)
        log_odds[p] = activations[p] & observed ? (activations[p] & on ? certain : -certain) : log_odds[p];

    path_.logistics({noise, static_cast<std::size_t>(stride)}, random);
    const int n_active = path_.find_within(noise, log_odds, stride, active.data());
    for (int p = 0; p < stride; ++p) activations[p] &= observed;
    for (const int p : std::span(active).first(n_active)) {
      activations[p] |= on;
      ++tally.n_active[p];
      sums[p] += log_q;
    }
    sums[star] += (star - n_active) * log_q;
    for (const int p : std::span(used).first(n_used)) tally.histograms[governing(activations, p, star)].add(counts[p]);
  }
}

// q_d ~ Beta(R_d, N_d), from two Gamma draws. An empty record has q = 1.
std::vector<double> ActivationStep::draw_log_qs(int first, int last, Random& random) const {
  const int n = last - first;
  std::vector<float> draws(padded(2 * n), 1.f);
  for (int i = 0; i < n; ++i) {
    draws[i] = static_cast<float>(dirichlet_total(state_.activations[first + i], state_.strengths));
    draws[n + i] = static_cast<float>(std::max(records_[first + i].length, 1));
  }
  path_.log_gammas(draws, random);
  std::vector<double> log_qs(n);
  for (int i = 0; i < n; ++i)
    if (records_[first + i].length > 0) log_qs[i] = log_logistic(draws[i] - draws[n + i]);
  return log_qs;
}

void ActivationStep::draw_globals(int strength, bool adapt, Random random) {
  if (strength < n_phenotypes_) draw_prevalence(strength, random.child(0));
  draw_strength(strength, adapt, random.child(1));
  log_risings_[strength] = LogRising(state_.strengths[strength]);
}

void ActivationStep::draw_strength(int strength, bool adapt, Random random) {
  Histogram histogram;
  for (Tally& tally : tallies_) histogram.take(tally.histograms[strength]);
  AugmentedDensity target{strength < n_phenotypes_ ? priors_.active : priors_.inactive, RisingSum(histogram), 0};
  for (int block = 0; block < records_.n_blocks(); ++block) target.sum_log_q += sums_log_q_[block][strength];

  hmc::StepSize& size = state_.steps[strength];
  // The posterior's width follows the counts; adaptation has only the factor left over to find.
  const double width = 1 / std::sqrt(1 + target.prior.shape + target.rising.information());
  hmc::Point point(target, {safe_log(state_.strengths[strength])});
  const double step = width * size.get(adapt) * (0.3 + 0.9 * random.uniform());
  const hmc::Outcome outcome = hmc::transition(target, point, step, 2, random);
  if (adapt) size.update(outcome.acceptance, 0.9);
  state_.strengths[strength] = std::exp(point.x[0]);
}

void ActivationStep::draw_prevalence(int p, Random random) {
  double n_active = 0;
  for (Tally& tally : tallies_) n_active += std::exchange(tally.n_active[p], 0);
  state_.logit_prevalences[p] =
      random.logit_beta(priors_.alpha_on + n_active, priors_.alpha_off + (records_.n_patients() - n_active));
}

}  // namespace phenomix
