// The conditional densities of log B and log B*, for HMC.
#pragma once

#include <span>
#include <vector>

#include "model.hpp"
#include "rising.hpp"
#include "vector/path.hpp"

namespace phenomix {

// One strength given q_d ~ Beta(R_d, N_d), where R_d = sum_p r_dp. The variable q turns Gamma(R) / Gamma(R + N) into
// q^R, which factorises over phenotypes: no patient need be visited, and the strengths are independent.
struct AugmentedDensity {
  GammaPrior prior;
  RisingSum rising;
  double sum_log_q;  // over the cells that this strength governs

  double operator()(std::span<const double> log_b, std::span<double> gradient) const;
};

// The paper's density of log B and log B* with Theta summed out (eqs. 9 to 15), over a run of the strengths with the
// others held.
class CollapsedDensity {
 public:
  CollapsedDensity(const Records& records, const Priors& priors, const Activations& activations,
                   const Table<std::int32_t>& patient_counts);

  void hold(std::vector<double> strengths, int first_free);

  double operator()(std::span<const double> log_b, std::span<double> gradient);

  // The gradient alone, which is most of what HMC needs and costs far less. False outside the support.
  bool differentiate(std::span<const double> log_b, std::span<double> gradient);

 private:
  const GammaPrior& prior(int p) const { return p == std::ssize(active_) ? priors_.inactive : priors_.active; }
  void sum_active();

  const VectorPath& path_ = chosen_path();
  Priors priors_;
  std::vector<RisingSum> risings_;
  std::vector<std::vector<int>> active_;  // For each phenotype, the patients in whom it is active.
  std::vector<double> strengths_;
  int first_free_ = 0;
  // By patient: N_d, her inactive phenotypes, the sum of her active ones' B, R_d, and the slope in R_d.
  std::vector<double> lengths_, n_inactive_, active_sums_, totals_, slopes_;
};

}  // namespace phenomix
