// The counts that the paper's token step keeps current.
//
// Every move changes two totals n_sp, on which every later draw depends through 1 / (V_s gamma + n_sp). So a token is
// proposed under an envelope that is slightly above those inverses and seldom changes, and accepted with the ratio of
// the two. That is rejection sampling, and exact. A squeeze, slightly below them, accepts most without that ratio.
#pragma once

#include <cstdint>
#include <vector>

#include "records.hpp"
#include "table.hpp"

namespace phenomix {

class Urn {
 public:
  Urn(const Records& records, int n_phenotypes, double gamma);

  void add(int token, int phenotype) {
    ++token_counts[token][phenotype];
    ++totals[sources[token]][phenotype];
  }

  // Before each scan, so that it depends on nothing but the counts.
  void fit_bounds();

  // After a move, a total may be outside its bounds, which must then be fitted again.
  bool passed_squeeze(int source, int p) const { return totals[source][p] > most_[source][p]; }
  bool passed_envelope(int source, int p) const { return totals[source][p] < least_[source][p]; }
  void fit_bounds(int source, int phenotype);

  // For a token that is now in phenotype `own`. `height` is a uniform draw times the envelope that made the proposal.
  bool accepts(int source, int proposal, int own, float height) const {
    return height * (prior_totals[source] + static_cast<float>(totals[source][proposal] - (proposal == own))) < 1;
  }

  // The sum of log (V_s gamma)_{n_sp}.
  double log_normaliser() const;

  const float gamma;
  std::vector<int> sources;                  // By token.
  std::vector<float> prior_totals;           // V_s gamma
  Table<std::int32_t> token_counts, totals;  // n_spv and n_sp
  Table<float> envelope, squeeze;

 private:
  // While a total is from its least to its most, its inverse lies between the envelope and the squeeze.
  Table<std::int32_t> least_, most_;
};

}  // namespace phenomix
