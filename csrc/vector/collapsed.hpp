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

// The next tokens of all cursors are proposed as a batch, and then settled in turn. A proposal that an earlier move has
// outdated is drawn again.
struct Reassign {
  template <int fixed>
  static void run(std::span<Cursor> cursors, int n_steps, Urn& urn, Scratch& scratch, Random& random) {
    const int stride = fixed ? fixed : urn.token_counts.stride(), n = static_cast<int>(cursors.size());
    const auto row = [stride](auto* table, int number) { return table + static_cast<std::size_t>(number) * stride; };
    std::int32_t* const token_counts = urn.token_counts[0];
    const float *const envelope = urn.envelope[0], gamma = urn.gamma;
    float* const running = scratch.running[0];
    Urn::Token* const token_states = urn.tokens.data();
    Categorical phenotypes[max_cursors];
    Categorical::Lane found[max_cursors];
    const float* envelopes[max_cursors];
    int proposals[max_cursors];
    alignas(64) float draws[2 * max_cursors];
    float* const heights = draws + max_cursors;
    for (int step = 0; step < n_steps; ++step) {
      const std::uint32_t round = ++urn.round;
      fractions(draws, 2 * max_cursors, random);
      for (int i = 0; i < n; ++i) {
        const Cursor& cursor = cursors[i];
        const int token = cursor.tokens[step];
        envelopes[i] = row(envelope, token_states[token].source);
        const Collapsed weights{cursor.r, envelopes[i], cursor.counts, row(token_counts, token), gamma, cursor.z[step]};
        phenotypes[i].weigh(weights, stride, row(running, i));
      }
      for (int i = 0; i < n; ++i) {
        prefetch(row(token_counts, cursors[i].tokens[step + 1]), stride);
        phenotypes[i].close();
      }
      for (int i = 0; i < n; ++i) found[i] = phenotypes[i].find_lane(draws[i]);
      for (int i = 0; i < n; ++i) {
        proposals[i] = phenotypes[i].find_phenotype(found[i], stride);
        heights[i] *= envelopes[i][proposals[i]];
      }

      bool envelope_broken = false;
      for (int i = 0; i < n; ++i) {
        const Cursor cursor = cursors[i];
        const int token = cursor.tokens[step], was = cursor.z[step];
        auto& [source, last_move] = token_states[token];
        std::int32_t* const counts = row(token_counts, token);
        int p = proposals[i];
        const bool outdated = envelope_broken | (last_move == round);
        if (outdated || !urn.accepts(source, p, was, heights[i])) [[unlikely]] {
          urn.exact_inverses(source, was, scratch.rows[1]);
          const Collapsed exact{cursor.r, scratch.rows[1], cursor.counts, counts, gamma, was};
          p = Categorical(exact, stride, running).draw(random.fraction(), stride);
        }
        last_move += (round - last_move) * (p != was);  // As a branch, this would be mispredicted.
        envelope_broken |= urn.move(source, was, p);
        cursor.z[step] = static_cast<std::uint16_t>(p);
        --cursor.counts[was];
        ++cursor.counts[p];
        --counts[was];
        ++counts[p];
      }
    }
  }
};

void reassign(std::span<Cursor> cursors, int n_steps, Urn& urn, Scratch& scratch, Random& random) {
  unrolled<Reassign>(urn.token_counts.stride(), cursors, n_steps, urn, scratch, random);
}
