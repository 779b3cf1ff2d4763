// The steps that visit every token of a record given Phi. path.hpp says what each does.

double log_likelihood(Record record, const float* theta, int stride, float* likelihoods) {
  Floats sums[parts] = {};
  for (int p = 0; p < stride; p += lanes)
    for (int part = 0; part < parts; ++part) sums[part] += load(theta + p + part * width);
  accumulate(sums);
  const float log_sum = log(sums[parts - 1][width - 1]);
  for (int i = 0; i < record.n_distinct; ++i)
    likelihoods[i] = static_cast<float>(record.counts[i]) * (log(likelihoods[i]) - log_sum);
  double total = 0;
  for (int i = 0; i < record.n_distinct; ++i) total += likelihoods[i];
  return total;
}

// Each product is at least the least weight, but in the padding of `b`.
[[gnu::always_inline]] inline void multiply(const float* __restrict a, const float* __restrict b, int stride,
                                            float* __restrict product) {
  for (int p = 0; p < stride; ++p) product[p] = b[p] > 0 ? larger(a[p] * b[p], least_weight) : 0;
}

struct Allocate {
  template <int fixed>
  static double run(Record record, const float* theta, const Phi& phi, std::int32_t* patient_counts, TokenTally& tally,
                    Scratch& scratch, Random& random) {
    const int stride = fixed ? fixed : phi.weights.stride();
    const auto row = [&, rows = phi.weights[0]](int i) {
      return rows + static_cast<std::size_t>(record.tokens[i]) * stride;
    };
    float *const running = scratch.running[0], *const scaled = scratch.rows[0],
                 *const likelihoods = scratch.likelihoods[0];
    Categorical phenotypes[draw_batch];
    for (int first = 0, source = -1, source_end = 0, n; first < record.n_distinct; first += n) {
      if (record.tokens[first] >= source_end) {
        while (record.tokens[first] >= source_end) source_end = phi.source_starts[++source + 1];
        multiply(theta, phi.scales[source], stride, scaled);
      }
      n = std::min(draw_batch, record.n_distinct - first);
      while (record.tokens[first + n - 1] >= source_end) --n;
      for (int i = 0; i < n; ++i) phenotypes[i].weigh(Product{scaled, row(first + i)}, stride, running + i * stride);
      for (int i = 0; i < n; ++i) {
        prefetch(row(std::min(first + n + i, record.n_distinct - 1)), stride);
        phenotypes[i].close();
        likelihoods[first + i] = phenotypes[i].total();
      }
      draw_repeats(phenotypes, {record.tokens + first, record.counts + first, n, 0}, stride, patient_counts, tally,
                   random);
    }
    return log_likelihood(record, theta, stride, likelihoods);
  }

  // A loop over each token's repeats would end at an unpredictable place, so they are first listed end to end.
  [[gnu::always_inline]] static void draw_repeats(const Categorical* phenotypes, Record record, int stride,
                                                  std::int32_t* patient_counts, TokenTally& tally, Random& random) {
    constexpr int most = 128, run = 32;
    alignas(64) std::uint8_t owners[most + run];
    alignas(64) float draws[most + run];
    Categorical::Lane found[most + run];
    for (int i = 0, listed = 0; i < record.n_distinct;) {
      int n = 0;
      while (n < most && i < record.n_distinct) {
        std::memset(owners + n, i, run);
        if (record.counts[i] - listed > run) [[unlikely]] {
          n += run;
          listed += run;
        } else {
          n += record.counts[i++] - std::exchange(listed, 0);
        }
      }
      fractions(draws, n, random);
      for (int j = 0; j < n; ++j) found[j] = phenotypes[owners[j]].find_lane(draws[j]);
      for (int j = 0; j < n; ++j) {
        const int p = phenotypes[owners[j]].find_phenotype(found[j], stride);
        ++patient_counts[p];
        tally.add(record.tokens[owners[j]], p, stride);
      }
    }
  }
};

double allocate(Record record, const float* theta, const Phi& phi, std::int32_t* patient_counts, TokenTally& tally,
                Scratch& scratch, Random& random) {
  return unrolled<Allocate>(phi.weights.stride(), record, theta, phi, patient_counts, tally, scratch, random);
}

// (r_dp + n_dp) phi_spv
struct GivenPhi {
  const float *r, *phi;
  const std::int32_t* patient_counts;
  [[gnu::always_inline]] Floats operator()(int p) const {
    return (load(r + p) + to_floats(load(patient_counts + p))) * load(phi + p);
  }
};

void reassign_given_phi(Record record, const float* r, std::uint16_t* z, std::int32_t* patient_counts,
                        const Table<float>& phi, bool fresh, Scratch& scratch, Random& random) {
  for (int i = 0; i < record.n_distinct; ++i)
    for (int repeat = record.counts[i]; repeat > 0; --repeat, ++z) {
      if (!fresh) --patient_counts[*z];
      const Categorical phenotypes(GivenPhi{r, phi[record.tokens[i]], patient_counts}, phi.stride(), scratch.rows[0]);
      *z = static_cast<std::uint16_t>(phenotypes.draw(random.fraction(), phi.stride()));
      ++patient_counts[*z];
    }
}

struct Expect {
  template <int fixed>
  static void run(Record record, const float* __restrict theta, const Table<float>& phi,
                  float* __restrict patient_counts, float* __restrict likelihoods) {
    const int stride = fixed ? fixed : phi.stride();
    const float* const rows = phi[0];
    Floats sums[(fixed ? fixed : max_phenotypes) / width];
    for (int p = 0; p < stride; p += width) sums[p / width] = Floats{};
    // Dividing a few tokens' counts before using any keeps each long chain of latencies off the next one's path.
    constexpr int batch = 16;
    float scales[batch];
    for (int first = 0; first < record.n_distinct; first += batch) {
      const int n = std::min(batch, record.n_distinct - first);
      const std::int32_t* const tokens = record.tokens + first;
      for (int i = 0; i < n; ++i) {
        likelihoods[first + i] = dot(theta, rows + static_cast<std::size_t>(tokens[i]) * stride, stride);
        scales[i] = static_cast<float>(record.counts[first + i]) / likelihoods[first + i];
      }
      for (int i = 0; i < n; ++i)
        for (int p = 0; p < stride; p += width)
          sums[p / width] += scales[i] * load(rows + static_cast<std::size_t>(tokens[i]) * stride + p);
    }
    for (int p = 0; p < stride; p += width) store(patient_counts + p, sums[p / width] * load(theta + p));
  }
};

void expect(Record record, const float* theta, const Table<float>& phi, float* patient_counts, float* likelihoods) {
  unrolled<Expect>(phi.stride(), record, theta, phi, patient_counts, likelihoods);
}
