#include "phi.hpp"

#include "check.hpp"

namespace phenomix {

void prepare_weights(Table<float>& weights, const Records& records, float most) {
  require(weights.n_rows() == records.n_tokens() && weights.within(0, most),
          "phi must have a row a token, of weights that are in range");
  for (int v = 0; v < weights.n_rows(); ++v)
    for (float& weight : std::span(weights[v], weights.n_columns())) weight = std::max(weight, least_weight);
}

Phi::Phi(const Records& records, Table<float> given)
    : source_starts(records.source_starts),
      weights(std::move(given)),
      scales(records.n_sources(), weights.n_columns()),
      sums_(n_blocks() + records.n_sources(), weights.n_columns()) {
  prepare_weights(weights, records, 1e10f);
}

void Phi::sum_block(int block) {
  for_each_source(block, [&](int source, int first, int last) {
    for (int p = 0; p < weights.stride(); p += lanes) {
      float sums[lanes] = {};
      for (int v = first; v < last; ++v)
        for (int lane = 0; lane < lanes; ++lane) sums[lane] += weights[v][p + lane];
      std::ranges::copy(sums, sums_[block + source] + p);
    }
  });
}

void Phi::find_scales(Threads& threads) {
  constexpr int group = 256;  // Fewer phenotypes than this are not worth a second thread.
  threads.run((weights.n_columns() + group - 1) / group, [&](int task, int) {
    const int first = task * group, n = std::min(group, weights.n_columns() - first);
    for (int source = 0; source < scales.n_rows(); ++source) {
      const int start = source_starts[source], end = source_starts[source + 1];
      if (start == end) continue;
      double totals[group] = {};
      for (int block = start / token_block; block * token_block < end; ++block)
        for (int i = 0; i < n; ++i) totals[i] += sums_[block + source][first + i];
      for (int i = 0; i < n; ++i) scales[source][first + i] = static_cast<float>(1 / totals[i]);
    }
  });
}

}  // namespace phenomix
