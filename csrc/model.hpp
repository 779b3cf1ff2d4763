// SS3M's variables, in the paper's names (Rodriguez and Perotte 2019, Algorithm 1):
//   A_dp ~ Bernoulli(C_p),  Theta_d ~ Dirichlet(r_d),  r_dp = B_p if A_dp else B*,
//   Z_sdn ~ Categorical(Theta_d),  W_sdn ~ Categorical(Phi_s,Z).
// B and B* are the "strengths", kept in one vector with B* last.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "bits.hpp"
#include "check.hpp"
#include "records.hpp"
#include "table.hpp"

namespace phenomix {

// Strengths and Dirichlet parameters are confined to this range, where float arithmetic on them is safe.
inline constexpr double least_strength = 1e-8, most_strength = 1e6;

inline bool in_range(double strength) { return strength >= least_strength && strength <= most_strength; }

// A logarithm whose exponential is in range, even for a strength on the very edge.
inline double safe_log(double strength) {
  return std::log(std::clamp(strength, least_strength * (1 + 1e-12), most_strength * (1 - 1e-12)));
}

struct GammaPrior {
  double shape, scale;

  // The log density of log B, with the change of variables, and its slope.
  double log_density(double log_b, double b) const { return shape * log_b - b / scale; }
  double slope(double b) const { return shape - b / scale; }
};

struct Priors {
  double alpha_on, alpha_off;   // C_p ~ Beta
  GammaPrior active, inactive;  // B_p and B*

  void check() const {
    for (const double value : {alpha_on, alpha_off, active.shape, active.scale, inactive.shape, inactive.scale})
      require(in_range(value), "each prior's parameters must be from 1e-8 to 1e6");
  }
};

inline constexpr float certain = 1e30f;  // As log-odds.

// A cell of the table of activations holds A_dp, and whether a label fixes it.
inline constexpr std::uint8_t on = 1, observed = 2;
using Activations = Table<std::uint8_t>;

inline void check_n_phenotypes(int n) {
  require(n >= 1 && n <= max_phenotypes, "the number of phenotypes must be from 1 to 2,048");
}

inline void check_theta(const Table<float>& theta, const Records& records, int n_phenotypes) {
  require(theta.has_shape(records.n_patients(), n_phenotypes) && theta.within(least_strength, 1e8),
          "theta must be patients by phenotypes, and positive");
}

inline void check_strengths(const std::vector<double>& strengths, int n_phenotypes) {
  check_n_phenotypes(n_phenotypes);
  require(std::ssize(strengths) == n_phenotypes + 1, "there must be a strength for each phenotype, and B*");
  require(std::ranges::all_of(strengths, in_range), "strengths must be from 1e-8 to 1e6");
}

inline void check_activations(const Activations& activations, const Records& records) {
  require(activations.n_rows() == records.n_patients() && activations.within(0, on | observed),
          "activations must have a row a patient, of numbers from 0 to 3");
  require(records.length <= max_cohort_length, "a cohort may hold at most 2,147,483,647 tokens");
}

// Calls visit(p) for each active phenotype of a row of activations. Few are, so the row is read eight cells at a time.
inline void for_each_active(const std::uint8_t* activations, int n_phenotypes, const auto& visit) {
  static_assert(std::endian::native == std::endian::little && on == 1);
  constexpr std::uint64_t lowest_bits = 0x0101010101010101, into_top_byte = 0x0102040810204080;
  int places[max_phenotypes], n_active = 0;
  for (int first = 0; first < n_phenotypes; first += 64) {
    std::uint64_t active = 0;
    for (int p = first; p < std::min(first + 64, n_phenotypes); p += 8) {
      std::uint64_t cells;
      std::memcpy(&cells, activations + p, sizeof cells);
      active |= (cells & lowest_bits) * into_top_byte >> 56 << (p - first);
    }
    n_active += list_bits(active, first, places + n_active);
  }
  for (int i = 0; i < n_active; ++i) visit(places[i]);
}

// The strength that a cell takes: p if it is active, and otherwise `star`. It is arithmetic, for a branch would be
// mispredicted half the time.
inline int governing(const std::uint8_t* activations, int p, int star) {
  return star + (activations[p] & on) * (p - star);
}

// R_d, the sum of r_d.
inline double dirichlet_total(const std::uint8_t* activations, const std::vector<double>& strengths) {
  const int n_phenotypes = static_cast<int>(strengths.size()) - 1;
  int n_inactive = n_phenotypes;
  double sum = 0;
  for_each_active(activations, n_phenotypes, [&](int p) {
    sum += strengths[p];
    --n_inactive;
  });
  return sum + n_inactive * strengths.back();
}

// Writes r_d.
inline void dirichlet_parameters(const std::uint8_t* activations, const std::vector<double>& strengths, float* r) {
  const int n_phenotypes = static_cast<int>(strengths.size()) - 1;
  std::fill_n(r, n_phenotypes, static_cast<float>(strengths.back()));
  for_each_active(activations, n_phenotypes, [&](int p) { r[p] = static_cast<float>(strengths[p]); });
}

inline void check_assignments(const std::vector<std::uint16_t>& z, const Records& records, int n_phenotypes) {
  require(std::ssize(z) == records.length && std::ranges::all_of(z, [&](int p) { return p < n_phenotypes; }),
          "z must name a phenotype for each token");
}

}  // namespace phenomix
