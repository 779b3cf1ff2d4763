// A, B, B* and C given the patients' counts, with Theta summed out.
//
// Gamma(R) / Gamma(R + N) is proportional to the integral of q^(R - 1) (1 - q)^(N - 1), so a patient gains a variable
// q ~ Beta(R, N). Given q, her activations are independent, with log-odds
//   logit C_p + (B_p - B*) log q + log [Gamma(B_p + n_dp) / Gamma(B_p)] - log [Gamma(B* + n_dp) / Gamma(B*)],
// and so are the strengths (strengths.hpp).
#pragma once

#include <functional>

#include "hmc.hpp"
#include "model.hpp"
#include "strengths.hpp"
#include "vector/path.hpp"

namespace phenomix {

struct ActivationState {
  Activations activations;
  std::vector<double> strengths, logit_prevalences;
  std::vector<hmc::StepSize> steps;  // One a strength.
};

class ActivationStep {
 public:
  using CountsOf = std::function<const std::int32_t*(int patient)>;  // Her row of n_dp.

  ActivationStep(const Records& records, Priors priors, ActivationState& state, int n_threads);

  // Draws q and A for one block of patients, and tallies them.
  void draw_block(int block, int thread, const CountsOf& counts_of, Random random);

  // Draws one strength, and its C unless it is B*, from the tallies. Empties its part of those.
  void draw_globals(int strength, bool adapt, Random random);

 private:
  // One a thread: whole numbers add up alike in any order.
  struct Tally {
    std::vector<Histogram> histograms;  // By the strength that governs the cell.
    std::vector<int> n_active;
  };

  std::vector<double> draw_log_qs(int first, int last, Random& random) const;
  void draw_strength(int strength, bool adapt, Random random);
  void draw_prevalence(int p, Random random);

  const Records& records_;
  const VectorPath& path_ = chosen_path();
  Priors priors_;
  ActivationState& state_;
  int n_phenotypes_;
  std::vector<bool> labelled_;  // By patient.
  std::vector<Tally> tallies_;
  Table<double> sums_log_q_;            // Blocks by strengths, since a sum of fractions depends on its order.
  std::vector<LogRising> log_risings_;  // One a strength.
};

}  // namespace phenomix
