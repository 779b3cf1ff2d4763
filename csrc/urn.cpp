#include "urn.hpp"

#include <algorithm>
#include <cmath>

#include "special.hpp"

namespace phenomix {

Urn::Urn(const Records& records, int n_phenotypes, double prior)
    : gamma(static_cast<float>(prior)),
      token_counts(records.n_tokens(), n_phenotypes),
      totals(records.n_sources(), n_phenotypes),
      envelope(records.n_sources(), n_phenotypes),
      squeeze(envelope),
      least_(totals),
      most_(totals) {
  for (int source = 0; source < records.n_sources(); ++source) {
    const int size = records.source_starts[source + 1] - records.source_starts[source];
    sources.insert(sources.end(), size, source);
    prior_totals.push_back(gamma * static_cast<float>(std::max(size, 1)));
  }
}

void Urn::fit_bounds() {
  for (int source = 0; source < totals.n_rows(); ++source)
    for (int p = 0; p < totals.n_columns(); ++p) fit_bounds(source, p);
}

void Urn::fit_bounds(int source, int p) {
  const int total = totals[source][p];
  // A slack of s loses about s / n of the proposals, and a random walk uses it up in s^2 moves.
  const double size = prior_totals[source] + static_cast<double>(total);
  const int slack = static_cast<int>(std::min(std::cbrt(4 * size), size / 4));
  // The token being drawn may be one of the total. If the envelope allows for none at all, it cannot be passed.
  const int fewest_others = std::max(total - 1 - slack, 0);
  least_[source][p] = fewest_others > 0 ? fewest_others + 1 : 0;
  most_[source][p] = total + std::min(slack, INT32_MAX - total);
  squeeze[source][p] = 1 / (prior_totals[source] + static_cast<float>(most_[source][p]));
  envelope[source][p] = 1 / (prior_totals[source] + static_cast<float>(fewest_others));
}

double Urn::log_normaliser() const {
  double sum = 0;
  for (int source = 0; source < totals.n_rows(); ++source)
    for (int p = 0; p < totals.n_columns(); ++p) sum += log_rising(prior_totals[source], totals[source][p]);
  return sum;
}

}  // namespace phenomix
