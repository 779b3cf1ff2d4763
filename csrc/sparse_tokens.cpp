#include "sparse_tokens.hpp"

#include <numeric>

namespace phenomix {

SparseTokens::SparseTokens(const Records& records, const ActivationState& state, std::vector<std::uint16_t>& z,
                           Threads& threads)
    : records_(records),
      state_(state),
      z_(z),
      n_phenotypes_(state.activations.n_columns()),
      lists_(records.n_patients()) {
  check_assignments(z, records, n_phenotypes_);
  // Smaller shards keep their lists in a nearer cache, but each has to read all of Phi.
  constexpr std::int64_t uses_of_a_row = 100;
  const std::int64_t rounds = 1 + records.n_entries() / (uses_of_a_row * (records.n_tokens() + 1) * threads.size());
  const int n_shards = static_cast<int>(std::min<std::int64_t>(rounds * threads.size(), records.n_blocks()));
  shards_.resize(n_shards);
  threads.run(n_shards, [&](int number, int) {
    const int first = number * records.n_blocks() / n_shards, last = (number + 1) * records.n_blocks() / n_shards;
    std::vector<int> blocks(last - first);
    std::iota(blocks.begin(), blocks.end(), first);
    shards_[number] = {records.block_starts[first], records.block_starts[last], {records, blocks}, {}, {}};
  });
}

double SparseTokens::draw(const Phi& phi, PhenotypeStep& phenotypes, ActivationStep* activations, Threads& threads,
                          Random random) {
  Table<float> floors(1, n_phenotypes_);
  for (int p = 0; p < n_phenotypes_; ++p)
    floors[0][p] = static_cast<float>(std::min(state_.strengths[p], state_.strengths.back()));
  threads.run(static_cast<int>(shards_.size()), [&](int number, int thread) {
    Shard& shard = shards_[number];
    make_lists(shard, floors[0]);
    path_.reassign_by_token(shard.index, lists_.data(), z_.data(), phi, floors[0], phenotypes.tally(thread),
                            random.child(0));
  });

  std::vector<double> log_likelihoods(records_.n_blocks());
  threads.run(records_.n_blocks(), [&](int block, int thread) {
    double log_likelihood = 0;
    for (int d = records_.block_starts[block]; d < records_.block_starts[block + 1]; ++d) {
      const PhenotypeList& list = lists_[d];
      const int length = records_[d].length;
      for (std::uint16_t& z : std::span(z_).subspan(records_.offset(d), length)) z = list.phenotypes[z];
      if (length == 0) continue;
      const double total = dirichlet_total(state_.activations[d], state_.strengths) + (length - 1);
      log_likelihood += list.log_product + std::log(list.product) - length * std::log(total);
    }
    log_likelihoods[block] = log_likelihood;
    if (!activations) return;
    Table<std::int32_t> counts(1, n_phenotypes_);
    const auto counts_of = [&](int d) {
      count_phenotypes(d, counts[0]);
      return counts[0];
    };
    activations->draw_block(block, thread, counts_of, random.child(1).child(block));
  });
  return std::accumulate(log_likelihoods.begin(), log_likelihoods.end(), 0.0);
}

void SparseTokens::count_phenotypes(int patient, std::int32_t* counts) const {
  std::fill_n(counts, n_phenotypes_, 0);
  for (const int p : std::span(z_).subspan(records_.offset(patient), records_[patient].length)) ++counts[p];
}

void SparseTokens::make_lists(Shard& shard, const float* floors) {
  const std::vector<double>& strengths = state_.strengths;
  std::vector<int> weak;  // Those with B_p < B*, which have weight above the floor when they are inactive.
  for (int p = 0; p < n_phenotypes_; ++p)
    if (strengths[p] < strengths.back()) weak.push_back(p);

  // A list takes whole rows of the shard's tables. It starts with a place for each phenotype above the floor or in
  // use, and a scan adds at most one for each token that shares its place.
  std::vector<int> first_rows{0};
  for (int d = shard.first; d < shard.last; ++d) {
    int n_places = static_cast<int>(weak.size()) + 2 * records_[d].length;
    for (const std::uint8_t cell : std::span(state_.activations[d], n_phenotypes_)) n_places += cell & on;
    first_rows.push_back(first_rows.back() + std::min(n_places, 2 * n_phenotypes_) / lanes + 1);
  }
  if (first_rows.back() > shard.weights.n_rows()) {
    shard.phenotypes = {first_rows.back() + first_rows.back() / 8, lanes};
    shard.weights = {shard.phenotypes.n_rows(), lanes};
  }

  constexpr int absent = -1;
  std::vector<int> places(n_phenotypes_, absent);
  for (int d = shard.first; d < shard.last; ++d) {
    const int row = first_rows[d - shard.first];
    std::uint16_t* const phenotypes = shard.phenotypes[row];
    float* const weights = shard.weights[row];
    std::fill(weights, shard.weights[first_rows[d - shard.first + 1]], 0.f);
    int size = 0;
    const auto add = [&](int p, float weight) {
      const bool is_new = places[p] == absent;
      const int place = places[p] = is_new ? size : places[p];
      size += is_new;
      phenotypes[place] = static_cast<std::uint16_t>(p);
      weights[place] += weight;
      return static_cast<std::uint16_t>(place);
    };
    for (std::uint16_t& z : std::span(z_).subspan(records_.offset(d), records_[d].length)) z = add(z, 1);
    const auto add_excess = [&](int p, double r) {
      // A float would lose a tiny excess beside a count, so that gets a place of its own.
      const float excess = static_cast<float>(r) - floors[p];
      if (excess < 0.01f) places[p] = absent;
      add(p, excess);
    };
    const std::uint8_t* const activations = state_.activations[d];
    for_each_active(activations, n_phenotypes_, [&](int p) { add_excess(p, strengths[p]); });
    for (const int p : weak)
      if (!(activations[p] & on)) add_excess(p, strengths.back());
    for (const int p : std::span(phenotypes, size)) places[p] = absent;
    lists_[d] = {phenotypes, weights, size, records_.offset(d)};
  }
}

}  // namespace phenomix
