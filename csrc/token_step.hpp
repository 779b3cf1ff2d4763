// The blocked sampler's draw of Z given Phi. Given Phi, patients are independent.
#pragma once

#include "activations.hpp"
#include "phenotypes.hpp"

namespace phenomix {

class TokenStep {
 public:
  virtual ~TokenStep() = default;

  // Tallies every token's phenotype in `phenotypes`, and gives each block of patients to `activations` if there are
  // any. Returns the tokens' log-likelihood.
  virtual double draw(const Phi& phi, PhenotypeStep& phenotypes, ActivationStep* activations, Threads& threads,
                      Random random) = 0;
};

}  // namespace phenomix
