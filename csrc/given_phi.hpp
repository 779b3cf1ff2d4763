// Inference for each patient with the global variables held, which scores new patients and starts a chain.
// A patient's score depends on her own record alone.
#pragma once

#include "model.hpp"
#include "threads.hpp"

namespace phenomix {

// The paper's way (section 4.3.1): Gibbs on Z and A with Theta summed out. Returns each activation's conditional
// probability, averaged over the second half of the sweeps.
Table<double> activation_probabilities(const Records& records, Table<float> phi, const std::vector<double>& strengths,
                                       const std::vector<double>& prevalences, int n_sweeps, std::uint64_t seed,
                                       Threads& threads);

// Each phenotype's expected count of each patient's tokens, without sampling: from theta = prior, repeat
// n = the mean allocation given theta, and theta = n + prior.
Table<float> expected_counts(const Records& records, Table<float> phi, const std::vector<double>& prior,
                             int n_iterations, Threads& threads);

// A start for a sampler that stores Z: each token in turn, from a Polya urn that begins at the patient's `theta`.
std::vector<std::uint16_t> draw_assignments(const Records& records, const Table<float>& theta, Table<float> phi,
                                            std::uint64_t seed, Threads& threads);

}  // namespace phenomix
