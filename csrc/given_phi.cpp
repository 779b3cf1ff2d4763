#include "given_phi.hpp"

#include "evidence.hpp"
#include "vector/path.hpp"

namespace phenomix {

Table<double> activation_probabilities(const Records& records, Table<float> phi, const std::vector<double>& strengths,
                                       const std::vector<double>& prevalences, int n_sweeps, std::uint64_t seed,
                                       Threads& threads) {
  const int n_phenotypes = phi.n_columns();
  prepare_weights(phi, records, 1);
  check_strengths(strengths, n_phenotypes);
  require(std::ssize(prevalences) == n_phenotypes &&
              std::ranges::all_of(prevalences, [](double c) { return c >= 0 && c <= 1; }),
          "each phenotype needs a prevalence from 0 to 1");
  require(n_sweeps >= 1, "the number of sweeps must be positive");
  const VectorPath& path = chosen_path();
  std::vector<double> prior_log_odds;
  for (const double c : prevalences) prior_log_odds.push_back(std::log(c / (1 - c)));
  const int n_warmup = n_sweeps / 2;

  Table<double> means(records.n_patients(), n_phenotypes);
  std::vector<Scratch> scratches(threads.size(), {n_phenotypes, records});
  std::vector<ActivationEvidence> evidences(threads.size(), ActivationEvidence(strengths));
  threads.run(records.n_patients(), [&](int d, int thread) {
    ActivationEvidence& evidence = evidences[thread];
    const Record record = records[d];
    Random random = record.stream(Random(seed));
    std::vector<std::uint16_t> z(record.length);
    std::vector<std::uint8_t> activations(padded(n_phenotypes));
    Table<std::int32_t> counts(1, n_phenotypes);
    Table<float> r(1, n_phenotypes);
    for (int p = 0; p < n_phenotypes; ++p) activations[p] = random.uniform() < prevalences[p];
    for (int sweep = 0; sweep < n_sweeps; ++sweep) {
      threads.poll(thread);
      dirichlet_parameters(activations.data(), strengths, r[0]);
      path.reassign_given_phi(record, r[0], z.data(), counts[0], phi, sweep == 0, scratches[thread], random);
      evidence.start(activations.data(), record.length);
      for (int p = 0; p < n_phenotypes; ++p) {
        const bool was = activations[p];
        const double probability = logistic(prior_log_odds[p] + evidence(p, was, counts[0][p]));
        activations[p] = random.uniform() < probability;
        if (activations[p] != was) evidence.flip(p, was);
        if (sweep >= n_warmup) means[d][p] += probability;
      }
    }
    for (int p = 0; p < n_phenotypes; ++p) means[d][p] /= n_sweeps - n_warmup;
  });
  return means;
}

Table<float> expected_counts(const Records& records, Table<float> phi, const std::vector<double>& prior,
                             int n_iterations, Threads& threads) {
  const int n_phenotypes = phi.n_columns();
  prepare_weights(phi, records, 1);
  check_n_phenotypes(n_phenotypes);
  require(std::ssize(prior) == n_phenotypes && std::ranges::all_of(prior, in_range),
          "each phenotype needs a prior from 1e-8 to 1e6");
  require(n_iterations >= 1, "the number of iterations must be positive");
  const VectorPath& path = chosen_path();

  Table<float> counts(records.n_patients(), n_phenotypes);
  threads.run(records.n_blocks(), [&](int block, int thread) {
    Scratch scratch(n_phenotypes, records);
    float* const theta = scratch.rows[0];
    for (int d = records.block_starts[block]; d < records.block_starts[block + 1]; ++d) {
      const Record record = records[d];
      for (int iteration = 0; iteration < n_iterations; ++iteration) {
        if (iteration % 16 == 0) threads.poll(thread);
        for (int p = 0; p < n_phenotypes; ++p) theta[p] = counts[d][p] + static_cast<float>(prior[p]);
        path.expect(record, theta, phi, counts[d], scratch.likelihoods[0]);
      }
    }
  });
  return counts;
}

std::vector<std::uint16_t> draw_assignments(const Records& records, const Table<float>& theta, Table<float> phi,
                                            std::uint64_t seed, Threads& threads) {
  const int n_phenotypes = phi.n_columns();
  prepare_weights(phi, records, 1);
  check_n_phenotypes(n_phenotypes);
  check_theta(theta, records, n_phenotypes);
  const VectorPath& path = chosen_path();

  std::vector<std::uint16_t> z(records.length);
  threads.run(records.n_blocks(), [&](int block, int) {
    Scratch scratch(n_phenotypes, records);
    Table<std::int32_t> counts(1, n_phenotypes);
    Random random = Random(seed).child(block);
    for (int d = records.block_starts[block]; d < records.block_starts[block + 1]; ++d) {
      std::ranges::fill(counts.cells(), 0);
      path.reassign_given_phi(records[d], theta[d], z.data() + records.offset(d), counts[0], phi, true, scratch,
                              random);
    }
  });
  return z;
}

}  // namespace phenomix
