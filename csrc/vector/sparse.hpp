// The scan of sparse_tokens.hpp.

// (r_dp - f_p + n_dp) phi_vp over a patient's list, without the token at place `own`.
struct Listed {
  const PhenotypeList& list;
  const float* phi;
  int own;
  [[gnu::always_inline]] Floats operator()(int place) const {
    const Floats weights = load(list.weights + place) - to_floats(indicator(place, own));
    return weights * gather(phi, list.phenotypes + place);
  }
};

// Where a token goes that was drawn from the floor. A phenotype may be listed twice, since its weights just add up,
// and so the list is searched only when it has grown long.
[[gnu::always_inline]] inline int enlist(PhenotypeList& list, int phenotype, int own, int n_phenotypes) {
  if (list.size >= n_phenotypes) [[unlikely]]
    for (int place = 0; place < list.size; ++place)
      if (list.phenotypes[place] == phenotype) return place;
  const bool vacated = list.weights[own] == 1;
  const int place = vacated ? own : list.size;
  list.size += !vacated;
  list.phenotypes[place] = static_cast<std::uint16_t>(phenotype);
  return place;
}

// One draw for each of a batch of patients who hold the same token.
class SparseDraws {
 public:
  SparseDraws(std::uint16_t* places, int n_phenotypes, TokenTally& tally, Random random)
      : places_(places),
        n_phenotypes_(n_phenotypes),
        tally_(tally),
        random_(random),
        running_(draw_batch, 2 * n_phenotypes) {}

  [[gnu::always_inline]] void draw(PhenotypeList* const* lists, int n, int token, const float* phi,
                                   const Categorical& floor) {
    const int stride = padded(n_phenotypes_);
    Categorical listed[draw_batch];
    for (int i = 0; i < n; ++i) {
      const PhenotypeList& list = *lists[i];
      listed[i].weigh(Listed{list, phi, places_[list.next]}, padded(list.size), running_[i]);
    }
    for (int i = 0; i < n; ++i) listed[i].close();

    // Sorting the draws by their part costs less than a branch for each.
    int from_list[draw_batch], from_floor[draw_batch], n_listed = 0;
    float draws[draw_batch];
    for (int i = 0; i < n; ++i) {
      const std::uint64_t bits = random_.bits_at(lists[i]->next);
      const float total = listed[i].total() + floor.total();
      lists[i]->observe(total);
      draws[i] = Random::fraction_of(bits << 24);
      from_list[n_listed] = from_floor[i - n_listed] = i;
      n_listed += Random::fraction_of(bits) * total < listed[i].total();
    }
    Categorical::Lane found[draw_batch];
    int places[draw_batch];
    for (const int i : std::span(from_list, n_listed)) found[i] = listed[i].find_lane(draws[i]);
    for (const int i : std::span(from_floor, n - n_listed)) found[i] = floor.find_lane(draws[i]);
    for (const int i : std::span(from_list, n_listed))
      places[i] = listed[i].find_phenotype(found[i], padded(lists[i]->size));
    for (const int i : std::span(from_floor, n - n_listed))
      places[i] = enlist(*lists[i], floor.find_phenotype(found[i], stride), places_[lists[i]->next], n_phenotypes_);

    for (int i = 0; i < n; ++i) {
      PhenotypeList& list = *lists[i];
      std::uint16_t& place = places_[list.next++];
      list.weights[place] = larger(list.weights[place] - 1, 0);
      place = static_cast<std::uint16_t>(places[i]);
      list.weights[place] += 1;
      tally_.add(token, list.phenotypes[place], stride);
    }
  }

 private:
  std::uint16_t* places_;
  int n_phenotypes_;
  TokenTally& tally_;
  Random random_;
  Table<float> running_;
};

void reassign_by_token(const InvertedIndex& index, PhenotypeList* lists, std::uint16_t* places, const Phi& phi,
                       const float* floors, TokenTally& tally, Random random) {
  const int stride = phi.weights.stride();
  SparseDraws draws(places, phi.weights.n_columns(), tally, random);
  Table<float> rows(2, stride);
  const std::span patients = index.patients();
  std::size_t entry = 0;
  const auto list_ahead = [&](int distance) {
    return lists + patients[std::min(entry + distance, patients.size() - 1)];
  };
  for (int token = 0, source = 0; token < phi.weights.n_rows(); ++token) {
    while (token >= phi.source_starts[source + 1]) ++source;
    const Record holders = index[token];
    if (holders.n_distinct == 0) continue;
    multiply(phi.weights[token], phi.scales[source], stride, rows[0]);
    const Categorical floor(Product{floors, rows[0]}, stride, rows[1]);
    prefetch(phi.weights[std::min(token + 1, phi.weights.n_rows() - 1)], stride);

    // A patient stays in the batch until all her repeats are drawn.
    PhenotypeList* batch[draw_batch];
    int repeats[draw_batch];
    for (int next = 0, n = 0; next < holders.n_distinct || n > 0;) {
      for (; n < draw_batch && next < holders.n_distinct; ++next, ++entry) {
        __builtin_prefetch(list_ahead(2 * draw_batch));
        const PhenotypeList& ahead = *list_ahead(draw_batch);
        __builtin_prefetch(places + ahead.next);
        prefetch(ahead.phenotypes, 6 * lanes);
        prefetch(ahead.weights, 6 * lanes);
        batch[n] = lists + holders.tokens[next];
        repeats[n] = holders.counts[next];
        n += holders.counts[next] > 0;
      }
      draws.draw(batch, n, token, rows[0], floor);
      for (int i = 0, n_drawn = std::exchange(n, 0); i < n_drawn; ++i) {
        batch[n] = batch[i];
        repeats[n] = repeats[i] - 1;
        n += repeats[n] > 0;
      }
    }
  }
}
