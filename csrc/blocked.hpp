// Exact Gibbs sampling that draws Phi rather than summing it out. Patients are then independent, so threads need no
// approximation.
//
// A sweep draws, for each patient, Z and then A with Theta summed out; and then Phi, B, B* and C.
// Without priors for the activations, A and B stay as given: that is MC3M.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "token_step.hpp"

namespace phenomix {

struct BlockedState : ActivationState {
  // The counts n_dp for the dense step (dense_tokens.hpp), or each token's phenotype for the sparse one.
  std::variant<Table<std::int32_t>, std::vector<std::uint16_t>> assignments;
  Table<float> kept_counts;  // n_spv, summed over the kept sweeps
  std::uint64_t n_sweeps;
};

class BlockedSampler {
 public:
  BlockedSampler(const Records& records, std::optional<Priors> priors, Table<float> token_prior, Table<float> phi,
                 BlockedState state, std::uint64_t seed, int n_threads, Interrupt interrupt);

  // HMC adapts in the sweeps that are not kept. Returns the tokens' log-likelihood.
  double sweep(bool keep);

  const BlockedState& state() const { return state_; }
  const Phi& phi() const { return phi_; }
  std::vector<double> prevalences() const;

 private:
  BlockedState state_;
  Random random_;
  Threads threads_;
  Phi phi_;
  PhenotypeStep phenotypes_;
  std::unique_ptr<TokenStep> tokens_;
  std::optional<ActivationStep> activations_;
};

}  // namespace phenomix
