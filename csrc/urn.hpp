// The counts that the paper's token step keeps current.
//
// Every move changes two totals n_sp, on which every later draw depends through 1 / (V_s gamma + n_sp). So a token is
// proposed under an envelope that is slightly above those inverses and seldom changes, and accepted with the ratio of
// the two. That is rejection sampling, and exact.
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
    ++totals_[tokens[token].source][phenotype].count;
  }

  // Before each scan, so that it depends on nothing but the counts.
  void start_scan();

  // For a token that is now in phenotype `own`, and a uniform `threshold`.
  bool accepts(int source, int proposal, int own, float threshold) const {
    const Total& total = totals_[source][proposal];
    const auto others = static_cast<float>(total.count - (proposal == own));
    return threshold * (total.prior + others) * envelope[source][proposal] < 1;
  }

  // 1 / (V_s gamma + n_sp) without that token.
  void exact_inverses(int source, int own, float* inverses) const;

  // Moves a token's share of the totals. Returns whether the envelope had to change.
  bool move(int source, int from, int to) {
    Total &left = totals_[source][from], &joined = totals_[source][to];
    --left.count;
    ++joined.count;
    if ((left.count > left.least) & (joined.count <= joined.most)) [[likely]]
      return false;
    fit_envelope(source, from);
    fit_envelope(source, to);
    return true;
  }

  // The sum of log (V_s gamma)_{n_sp}.
  double log_normaliser() const;

  struct Token {
    int source;
    std::uint32_t last_move;  // The round of proposals in which its counts last changed.
  };

  const float gamma;
  std::uint32_t round = 0;
  std::vector<Token> tokens;
  Table<std::int32_t> token_counts;  // n_spv
  Table<float> envelope;             // 1 / (V_s gamma + least)

 private:
  // The envelope holds while `least` is below the count or zero, and is tight until the count passes `most`.
  struct Total {
    float prior;  // V_s gamma
    std::int32_t count, least, most;
  };

  void fit_envelope(int source, int phenotype);

  Table<Total> totals_;  // n_sp
};

}  // namespace phenomix
