// The paper's Gibbs scan of Z. urn.hpp explains the envelope.

// (r_dp + n_dp) (gamma + n_spv) inverses_p, without the token that is in phenotype `own`.
struct Collapsed {
  const float *r, *inverses;
  const std::int32_t *patient_counts, *token_counts;
  float gamma;
  int own;
  [[gnu::always_inline]] Floats operator()(int p) const {
    const Ints self = indicator(p, own);
    return (load(r + p) + to_floats(load(patient_counts + p) - self)) *
           (to_floats(load(token_counts + p) - self) + gamma) * load(inverses + p);
  }
};

// 1 / (V_s gamma + n_sp), without the token that is in phenotype `own`.
[[gnu::always_inline]] inline void exact_inverses(const Urn& urn, int source, int own, int stride, float* inverses) {
  const std::int32_t* const totals = urn.totals[source];
  const float prior = urn.prior_totals[source];
  for (int p = 0; p < stride; p += width)
    store(inverses + p, 1 / (prior + to_floats(load(totals + p) - indicator(p, own))));
}

// A bit for each cursor that is at this token. Tokens are numbered below 2^24, so a float holds them.
[[gnu::always_inline]] inline unsigned cursors_at(const float* tokens, int token) {
  unsigned found = 0;
  for (int i = 0; i < max_cursors; i += width) {
    const Floats difference = load(tokens + i) - static_cast<float>(token);
    found |= at_most(difference * difference, 0) << i;
  }
  return found;
}

// The next tokens of all cursors are proposed as a batch, and then settled in turn. Most stay where they are, and need
// no more work. A proposal that an earlier move has outdated is drawn again.
struct Reassign {
  template <int fixed>
  static void run(std::span<Cursor> cursors, int n_steps, Urn& urn, Scratch& scratch, Random& random) {
    const int stride = fixed ? fixed : urn.token_counts.stride(), n = static_cast<int>(cursors.size());
    const auto row = [stride](auto* table, int number) { return table + static_cast<std::size_t>(number) * stride; };
    std::int32_t *const token_counts = urn.token_counts[0], *const totals = urn.totals[0];
    const float *const envelope = urn.envelope[0], *const squeeze = urn.squeeze[0], gamma = urn.gamma;
    float* const running = scratch.running[0];
    Categorical phenotypes[max_cursors];
    Categorical::Lane found[max_cursors];
    int sources[max_cursors], proposals[max_cursors];
    alignas(64) float tokens[lanes] = {}, draws[2 * max_cursors];
    float* const heights = draws + max_cursors;
    const unsigned all = (1u << n) - 1;
    for (int step = 0; step < n_steps; ++step) {
      fractions(draws, 2 * max_cursors, random);
      for (int i = 0; i < n; ++i) {
        const Cursor& cursor = cursors[i];
        const int token = cursor.tokens[step], source = sources[i] = urn.sources[token];
        tokens[i] = static_cast<float>(token);
        const Collapsed weights{cursor.r, row(envelope, source), cursor.counts, row(token_counts, token),
                                gamma,    cursor.z[step]};
        phenotypes[i].weigh(weights, stride, row(running, i));
      }
      for (int i = 0; i < n; ++i) {
        prefetch(row(token_counts, cursors[i].tokens[step + 1]), stride);
        phenotypes[i].close();
      }
      for (int i = 0; i < n; ++i) found[i] = phenotypes[i].find_lane(draws[i]);
      unsigned unsettled = 0, outdated = 0;  // A bit for each cursor.
      for (int i = 0; i < n; ++i) {
        const int p = proposals[i] = phenotypes[i].find_phenotype(found[i], stride);
        heights[i] *= row(envelope, sources[i])[p];
        const bool moves = p != cursors[i].z[step], in_doubt = heights[i] >= row(squeeze, sources[i])[p];
        unsettled |= (moves | in_doubt) << i;
      }

      while (unsettled != 0) {
        const int i = __builtin_ctz(unsettled);
        const Cursor cursor = cursors[i];
        const int token = cursor.tokens[step], source = sources[i], was = cursor.z[step];
        std::int32_t* const counts = row(token_counts, token);
        int p = proposals[i];
        if (outdated >> i & 1 || !urn.accepts(source, p, was, heights[i])) [[unlikely]] {
          exact_inverses(urn, source, was, stride, scratch.rows[0]);
          const Collapsed exact{cursor.r, scratch.rows[0], cursor.counts, counts, gamma, was};
          p = Categorical(exact, stride, running).draw(random.fraction(), stride);
        }
        cursor.z[step] = static_cast<std::uint16_t>(p);
        for (std::int32_t* const changed : {cursor.counts, counts, row(totals, source)}) {
          --changed[was];
          ++changed[p];
        }

        const unsigned later = all & ~1u << i;
        if (const unsigned alike = cursors_at(tokens, token) & later; alike != 0 && p != was) [[unlikely]] {
          outdated |= alike;
          unsettled |= alike;
        }
        if (urn.passed_squeeze(source, p)) [[unlikely]] {
          urn.fit_bounds(source, p);
          unsettled = later;
        }
        if (urn.passed_envelope(source, was)) [[unlikely]] {
          urn.fit_bounds(source, was);
          unsettled = outdated = later;
        }
        unsettled &= later;
      }
    }
  }
};

void reassign(std::span<Cursor> cursors, int n_steps, Urn& urn, Scratch& scratch, Random& random) {
  unrolled<Reassign>(urn.token_counts.stride(), cursors, n_steps, urn, scratch, random);
}
