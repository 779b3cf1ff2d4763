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

  // For a token that is now in phenotype `own`. `height` is a uniform draw times the envelope that made the proposal.
  bool accepts(int source, int proposal, int own, float height) const {
    const Total& total = totals_[source][proposal];
    if (height < total.squeeze) [[likely]]
      return true;
    return height * (total.prior + static_cast<float>(total.count - (proposal == own))) < 1;
  }

  // 1 / (V_s gamma + n_sp) without that token.
  void exact_inverses(int source, int own, float* inverses) const;

  // Moves a token's share of the totals. Returns whether that broke through the envelope, which is then fitted again.
  bool move(int source, int from, int to) {
    Total &left = totals_[source][from], &joined = totals_[source][to];
    --left.count;
    ++joined.count;
    if (joined.count > joined.most) [[unlikely]]
      fit_envelope(source, to);
    if (left.count >= left.least) [[likely]]
      return false;
    fit_envelope(source, from);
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
  Table<float> envelope;

 private:
  // While the count is from `least` to `most`, its inverse lies between the envelope and the squeeze.
  struct alignas(32) Total {
    float prior, squeeze;  // The prior is V_s gamma.
    std::int32_t count, least, most;
  };

  void fit_envelope(int source, int phenotype);

  Table<Total> totals_;  // n_sp
};

}  // namespace phenomix
