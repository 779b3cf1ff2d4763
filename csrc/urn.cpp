#include "urn.hpp"

#include <algorithm>
#include <cmath>

#include "special.hpp"

namespace phenomix {

Urn::Urn(const Records& records, int n_phenotypes, double prior)
    : gamma(static_cast<float>(prior)),
      token_counts(records.n_tokens(), n_phenotypes),
      envelope(records.n_sources(), n_phenotypes),
      totals_(records.n_sources(), n_phenotypes) {
  for (int source = 0; source < records.n_sources(); ++source) {
    const int size = records.source_starts[source + 1] - records.source_starts[source];
    tokens.insert(tokens.end(), size, {source, 0});
    for (int p = 0; p < n_phenotypes; ++p) totals_[source][p].prior = gamma * static_cast<float>(std::max(size, 1));
  }
}

void Urn::start_scan() {
  round = 0;
  for (Token& token : tokens) token.last_move = 0;
  for (int source = 0; source < totals_.n_rows(); ++source)
    for (int p = 0; p < totals_.n_columns(); ++p) fit_envelope(source, p);
}

void Urn::fit_envelope(int source, int phenotype) {
  Total& total = totals_[source][phenotype];
  // A slack of s loses about s / n of the proposals, and a random walk uses it up in s^2 moves.
  const double size = total.prior + static_cast<double>(total.count);
  const int slack = static_cast<int>(std::min(std::cbrt(4 * size), size / 4));
  // The token being drawn may be one of the count. If the envelope allows for none at all, it cannot be broken.
  const int fewest_others = std::max(total.count - 1 - slack, 0);
  total.least = fewest_others > 0 ? fewest_others + 1 : 0;
  total.most = total.count + std::min(slack, INT32_MAX - total.count);
  total.squeeze = 1 / (total.prior + static_cast<float>(total.most));
  envelope[source][phenotype] = 1 / (total.prior + static_cast<float>(fewest_others));
}

void Urn::exact_inverses(int source, int own, float* inverses) const {
  const Total* const totals = totals_[source];
  for (int p = 0, n = totals_.n_columns(); p < n; ++p)
    inverses[p] = 1 / (totals[p].prior + static_cast<float>(totals[p].count - (p == own)));
}

double Urn::log_normaliser() const {
  double sum = 0;
  for (int source = 0; source < totals_.n_rows(); ++source)
    for (const Total& total : std::span(totals_[source], totals_.n_columns()))
      sum += log_rising(total.prior, total.count);
  return sum;
}

}  // namespace phenomix
