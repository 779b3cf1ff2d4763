// The hot loops, written once (loops.hpp) and compiled for each instruction set. All paths give the same bits.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "random.hpp"
#include "records.hpp"
#include "table.hpp"
#include "tally.hpp"
#include "urn.hpp"

namespace phenomix {

// How many categorical draws go through their steps together.
inline constexpr int draw_batch = 16;

// Working memory for one thread.
struct Scratch {
  Scratch(int n_phenotypes, const Records& records)
      : rows(2, n_phenotypes), running(draw_batch, n_phenotypes), likelihoods(1, records.most_distinct) {}

  Table<float> rows, running, likelihoods;
};

// A patient's phenotypes that have weight above the floor (sparse_tokens.hpp). Beyond `size`, the weights are zero.
struct alignas(64) PhenotypeList {
  std::uint16_t* phenotypes;
  float* weights;
  int size;
  std::int64_t next;                    // Her next token, among all patients' tokens.
  double product = 1, log_product = 0;  // Of her tokens' totals. A logarithm is taken only before it would overflow.

  void observe(float total) {
    product *= total;
    if (product < 1e-250 || product > 1e250) [[unlikely]]
      log_product += std::log(std::exchange(product, 1));
  }
};

// Where the collapsed scan stands in one patient's tokens. `tokens` can be read one past her last.
struct Cursor {
  const std::int32_t* tokens = nullptr;
  std::uint16_t* z = nullptr;
  std::int32_t* counts = nullptr;  // n_dp
  float* r = nullptr;
  int n_left = 0;
};
inline constexpr int max_cursors = 8;

// Rows of phenotypes are Table rows: aligned, and zero in the padding. Every `n` and span is of whole groups of lanes.
struct VectorPath {
  const char* name;

  // sums = x + counts
  void (*add_counts)(const float* x, const std::int32_t* counts, int n, float* sums);

  // Lists the places of the positive counts, and returns how many there are.
  int (*find_positive)(const std::int32_t* counts, int n, int* places);

  // The same for the x that are at most their limits.
  int (*find_within)(const float* x, const float* limits, int n, int* places);

  // Replaces each shape by a Gamma(shape, 1) draw of at least the least weight. Zeros stay.
  void (*gammas)(std::span<float> shapes, Random& random);

  // Replaces each shape by the logarithm of a Gamma(shape, 1) draw.
  void (*log_gammas)(std::span<float> shapes, Random& random);

  // Fills with draws from the standard logistic distribution. One is below x with the probability of log-odds x.
  void (*logistics)(std::span<float> draws, Random& random);

  // Gives each token a phenotype with probability proportional to theta_p phi_vp, and adds it to the patient's counts
  // and the tally. Returns the record's log-likelihood. Theta need not sum to one.
  double (*allocate)(Record record, const float* theta, const Phi& phi, std::int32_t* patient_counts, TokenTally& tally,
                     Scratch& scratch, Random& random);

  // One Gibbs scan of the index's patients with Theta summed out. `places` has each token's place in her list.
  void (*reassign_by_token)(const InvertedIndex& index, PhenotypeList* lists, std::uint16_t* places, const Phi& phi,
                            const float* floors, TokenTally& tally, Random random);

  // Collapsed Gibbs (eq. 8) on the next `n_steps` tokens of each cursor, which are of different patients.
  void (*reassign)(std::span<Cursor> cursors, int n_steps, Urn& urn, Scratch& scratch, Random& random);

  // One Gibbs scan of a record with Theta summed out and Phi fixed. With `fresh`, the tokens have no phenotype yet.
  void (*reassign_given_phi)(Record record, const float* r, std::uint16_t* z, std::int32_t* patient_counts,
                             const Table<float>& phi, bool fresh, Scratch& scratch, Random& random);

  // The counts that `allocate` gives on average. Also writes each distinct token's sum of theta_p phi_vp.
  void (*expect)(Record record, const float* theta, const Table<float>& phi, float* patient_counts, float* likelihoods);

  // A record's log-likelihood from those sums, which it overwrites.
  double (*log_likelihood)(Record record, const float* theta, int stride, float* likelihoods);
};

// Those that this processor can run, the fastest first.
std::vector<const VectorPath*> available_paths();

// The fastest, unless the environment variable PHENOMIX_VECTOR_PATH names another.
const VectorPath& chosen_path();

}  // namespace phenomix
