#include "collapsed.hpp"

#include "evidence.hpp"
#include "hmc.hpp"
#include "strengths.hpp"

namespace phenomix {

namespace {

CollapsedState checked(CollapsedState state, const Records& records, double gamma) {
  const int n_phenotypes = state.activations.n_columns();
  check_strengths(state.strengths, n_phenotypes);
  check_activations(state.activations, records);
  check_assignments(state.z, records, n_phenotypes);
  require(in_range(gamma), "the token prior must be from 1e-8 to 1e6");
  require(state.kept_counts.has_shape(records.n_tokens(), n_phenotypes), "kept counts must be tokens by phenotypes");
  return state;
}

}  // namespace

CollapsedSampler::CollapsedSampler(const Records& records, Priors priors, double gamma, CollapsedState state,
                                   std::uint64_t seed, Interrupt interrupt)
    : records_(records),
      priors_(priors),
      state_(checked(std::move(state), records, gamma)),
      n_phenotypes_(state_.activations.n_columns()),
      urn_(records, n_phenotypes_, gamma),
      patient_counts_(records.n_patients(), n_phenotypes_),
      n_active_(n_phenotypes_),
      random_(seed),
      interrupt_(std::move(interrupt)) {
  priors.check();
  tokens_.reserve(records.length + 1);
  for (int d = 0; d < records.n_patients(); ++d) {
    interrupt_.poll();
    const Record record = records[d];
    for (int i = 0; i < record.n_distinct; ++i) tokens_.insert(tokens_.end(), record.counts[i], record.tokens[i]);
    for (auto i = records.offset(d); i < records.offset(d + 1); ++i) {
      ++patient_counts_[d][state_.z[i]];
      urn_.add(tokens_[i], state_.z[i]);
    }
    for_each_active(state_.activations[d], n_phenotypes_, [&](int p) { ++n_active_[p]; });
  }
  tokens_.push_back(0);  // The scan looks one token ahead.
}

double CollapsedSampler::sweep(bool keep) {
  const Random random = random_.child(state_.n_sweeps++);
  draw_tokens(random.child(0));
  draw_activations(random.child(1));
  draw_strengths(random.child(2));
  for (int v = 0; keep && v < records_.n_tokens(); ++v)
    path_.add_counts(state_.kept_counts[v], urn_.token_counts[v], padded(n_phenotypes_), state_.kept_counts[v]);
  return log_likelihood();
}

std::vector<double> CollapsedSampler::prevalences() const {
  std::vector<double> means;
  for (const int n : n_active_)
    means.push_back((priors_.alpha_on + n) / (priors_.alpha_on + priors_.alpha_off + records_.n_patients()));
  return means;
}

// A few patients are scanned at once, a token of each in turn. When one is done, the next takes her cursor.
void CollapsedSampler::draw_tokens(Random random) {
  Scratch scratch(n_phenotypes_, records_);
  Table<float> r(max_cursors, n_phenotypes_);
  std::vector<Cursor> cursors;
  for (int i = 0; i < max_cursors; ++i) cursors.push_back({.r = r[i]});
  urn_.fit_bounds();
  constexpr int most_steps = 4096;  // Between two looks for Ctrl-C.
  for (int next = 0, steps_to_poll = 0;;) {
    for (Cursor& cursor : cursors)
      for (; cursor.n_left == 0 && next < records_.n_patients(); ++next) {
        const auto offset = records_.offset(next);
        prefetch_patient(next + 1);
        dirichlet_parameters(state_.activations[next], state_.strengths, cursor.r);
        cursor = {tokens_.data() + offset, state_.z.data() + offset, patient_counts_[next], cursor.r,
                  records_[next].length};
      }
    std::erase_if(cursors, [](const Cursor& cursor) { return cursor.n_left == 0; });
    if (cursors.empty()) return;
    const int n_steps = std::min(std::ranges::min(cursors, {}, &Cursor::n_left).n_left, most_steps);
    if ((steps_to_poll -= n_steps) < 0) {
      interrupt_.poll();
      steps_to_poll = most_steps;
    }
    path_.reassign(cursors, n_steps, urn_, scratch, random);
    for (Cursor& cursor : cursors) {
      cursor.tokens += n_steps;
      cursor.z += n_steps;
      cursor.n_left -= n_steps;
    }
  }
}

// Records are too short for the processor to notice that they are read in order.
void CollapsedSampler::prefetch_patient(int patient) const {
  if (patient == records_.n_patients()) return;
  const auto first = records_.offset(patient), last = std::min(records_.offset(patient + 1), first + 512);
  for (auto i = first; i < last; i += lanes) {
    __builtin_prefetch(&tokens_[i]);
    __builtin_prefetch(&state_.z[i]);
  }
  for (int p = 0; p < n_phenotypes_; p += lanes) __builtin_prefetch(patient_counts_[patient] + p);
}

void CollapsedSampler::draw_activations(Random random) {
  const int stride = padded(n_phenotypes_);
  Table<float> rows(5, n_phenotypes_);
  float *const noise = rows[0], *const limits = rows[1], *const usual_limits = rows[2];
  // The prior log-odds of A_dp with C_p summed out, for a patient in whom p is now inactive, and now active.
  float* const prior[] = {rows[3], rows[4]};
  const auto update_prior = [&](int p) {
    for (const int was : {0, 1}) {
      const int n_others = std::clamp(n_active_[p] - was, 0, std::max(records_.n_patients() - 1, 0));
      const double odds = (priors_.alpha_on + n_others) / (priors_.alpha_off + (records_.n_patients() - 1 - n_others));
      prior[was][p] = static_cast<float>(std::log(odds));
    }
    // An unused phenotype has evidence against it unless B_p < B*, so it stays inactive if its prior says so.
    usual_limits[p] = state_.strengths[p] < state_.strengths.back() ? certain : prior[0][p];
  };
  for (int p = 0; p < n_phenotypes_; ++p) update_prior(p);
  std::fill(usual_limits + n_phenotypes_, usual_limits + stride, -certain);

  ActivationEvidence evidence(state_.strengths);
  std::vector<int> undecided(stride);
  for (int d = 0; d < records_.n_patients(); ++d) {
    if (d % 64 == 0) interrupt_.poll();
    std::uint8_t* const activations = state_.activations[d];
    const std::int32_t* const counts = patient_counts_[d];
    path_.logistics({noise, static_cast<std::size_t>(stride)}, random);
    for (int p = 0; p < stride; ++p)
      limits[p] = usual_limits[p] + ((counts[p] | (activations[p] & on)) != 0 ? certain : 0);
    const int n_undecided = path_.find_within(noise, limits, stride, undecided.data());
    evidence.start(activations, records_[d].length);
    for (const int p : std::span(undecided).first(n_undecided)) {
      if (activations[p] & observed) continue;
      const bool was = activations[p];
      const double needed = noise[p] - prior[was][p];
      if (evidence.surely_stays(p, was, counts[p], needed) || (evidence(p, was, counts[p]) > needed) == was) continue;
      activations[p] = !was;
      n_active_[p] += was ? -1 : 1;
      update_prior(p);
      evidence.flip(p, was);
    }
  }
}

void CollapsedSampler::draw_strengths(Random random) {
  constexpr double step = 1e-3;
  constexpr int n_steps = 15;
  CollapsedDensity density(records_, priors_, state_.activations, patient_counts_);
  for (const auto& [first, size] : {std::pair(0, n_phenotypes_), std::pair(n_phenotypes_, 1)}) {
    interrupt_.poll();
    const std::span strengths(state_.strengths.data() + first, size);
    std::vector<double> start;
    for (const double b : strengths) start.push_back(safe_log(b));
    density.hold(state_.strengths, first);
    hmc::Point point(density, std::move(start));
    hmc::transition(density, point, step, n_steps, random);
    std::ranges::transform(point.x, strengths.begin(), [](double log_b) { return std::exp(log_b); });
  }
}

// The sum over sources and phenotypes of log [product over v of (gamma)_{n_spv}] / (V_s gamma)_{n_sp}.
double CollapsedSampler::log_likelihood() const {
  const LogRising rising(urn_.gamma);
  std::vector<int> used(padded(n_phenotypes_));
  double sum = 0;
  for (int v = 0; v < records_.n_tokens(); ++v) {
    const int n_used = path_.find_positive(urn_.token_counts[v], padded(n_phenotypes_), used.data());
    for (const int p : std::span(used).first(n_used)) sum += rising(urn_.token_counts[v][p]);
  }
  return sum - urn_.log_normaliser();
}

}  // namespace phenomix
