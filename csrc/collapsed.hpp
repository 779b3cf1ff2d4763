// The paper's sampler (Algorithm 2): serial Gibbs on Z and A with C, Theta and Phi summed out, then HMC on log B and
// on log B* with 15 steps of 0.001.
#pragma once

#include "model.hpp"
#include "threads.hpp"
#include "vector/path.hpp"

namespace phenomix {

struct CollapsedState {
  std::vector<std::uint16_t> z;  // A phenotype a token, in the records' order.
  Activations activations;
  std::vector<double> strengths;
  Table<float> kept_counts;  // n_spv, summed over the kept sweeps
  std::uint64_t n_sweeps;
};

class CollapsedSampler {
 public:
  CollapsedSampler(const Records& records, Priors priors, double gamma, CollapsedState state, std::uint64_t seed,
                   Interrupt interrupt);

  // Returns the tokens' log-likelihood given Z, with Phi summed out.
  double sweep(bool keep);

  const CollapsedState& state() const { return state_; }

  // The mean of each C_p given the activations.
  std::vector<double> prevalences() const;

 private:
  void draw_tokens(Random random);
  void prefetch_patient(int patient) const;
  void draw_activations(Random random);
  void draw_strengths(Random random);
  double log_likelihood() const;

  const Records& records_;
  const VectorPath& path_ = chosen_path();
  Priors priors_;
  CollapsedState state_;
  int n_phenotypes_;
  std::vector<std::int32_t> tokens_;  // Each repeat apart, in the order of z.
  Urn urn_;
  Table<std::int32_t> patient_counts_;
  std::vector<int> n_active_;
  Random random_;
  Interrupt interrupt_;
};

}  // namespace phenomix
