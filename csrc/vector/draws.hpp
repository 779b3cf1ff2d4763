// Many independent draws at once.

inline constexpr float rejected = -1e30f;

// One round of Marsaglia and Tsang's (2000) method for every shape. Below 1, Gamma(a) = Gamma(a + 1) U^(1 / a).
// Several short loops, because one long chain of dependent steps would leave the vector units idle.
template <int most>
void propose_log_gammas(const float* __restrict shapes, float* __restrict draws, int n, Random& random) {
  const std::uint32_t offset = new_key(random),
                      keys[] = {new_key(random), new_key(random), new_key(random), new_key(random)};
  alignas(64) std::uint32_t places[most];
  alignas(64) float normals[most], log_uniforms[most];
  for (int i = 0; i < n; ++i) places[i] = hash(offset + static_cast<std::uint32_t>(i));
  for (int i = 0; i < n; ++i) normals[i] = __builtin_sqrtf(-2 * log(uniform(places[i], keys[0])));
  for (int i = 0; i < n; ++i) normals[i] *= sin((uniform(places[i], keys[1]) - 0.5f) * 3.14159265f);
  for (int i = 0; i < n; ++i) log_uniforms[i] = log(uniform(places[i], keys[2]));
  for (int i = 0; i < n; ++i) draws[i] = log(uniform(places[i], keys[3])) / shapes[i];
  for (int i = 0; i < n; ++i) {
    const bool small = shapes[i] < 1;
    const float d = shapes[i] + (small ? 2.f / 3 : -1.f / 3), t = normals[i] / (3 * __builtin_sqrtf(d));
    const float log_root = log(larger(1 + t, 1e-30f)), t2 = t * t;
    // The test is log u < 3 d [log(1 + t) - t + t^2/2 - t^3/3]. The bracket cancels for small t: use its series.
    const float series = t2 * t2 * (-1.f / 4 + t * (1.f / 5 + t * (-1.f / 6 + t * (1.f / 7 - t * (1.f / 8)))));
    const float direct = log_root - t + t2 * (0.5f - t * (1.f / 3));
    const bool accepted = (t > -1) & (log_uniforms[i] < 3 * d * (t2 < 0.01f ? series : direct));
    const float draw = log(d) + 3 * log_root + (small ? draws[i] : 0);
    draws[i] = accepted ? draw : rejected;
  }
}

// The few rejected proposals are gathered and redrawn together, so no vector waits for its unluckiest lane.
void log_gammas(std::span<float> values, Random& random) {
  constexpr int batch = 1024;
  alignas(64) float shapes[batch], draws[batch];
  int places[batch];
  for (std::size_t start = 0; start < values.size(); start += batch) {
    float* const out = values.data() + start;
    const int n = static_cast<int>(std::min<std::size_t>(batch, values.size() - start));
    std::memcpy(shapes, out, n * sizeof(float));
    propose_log_gammas<batch>(shapes, out, n, random);
    int n_left = find_at_most(Row{out}, rejected, n, places);
    for (int i = 0; i < n_left; ++i) shapes[i] = shapes[places[i]];
    while (n_left > 0) {
      std::fill(shapes + n_left, shapes + padded(n_left), 1.f);
      propose_log_gammas<batch>(shapes, draws, padded(n_left), random);
      const int n_tried = std::exchange(n_left, 0);
      for (int i = 0; i < n_tried; ++i) {
        out[places[i]] = draws[i];
        places[n_left] = places[i];
        shapes[n_left] = shapes[i];
        n_left += draws[i] == rejected;
      }
    }
  }
}

// One round of rejection for every shape a <= 1, at under half the cost of the above. The proposal x = -log(1 - y),
// with y = U^(1 / a), has the generalised exponential distribution. It is accepted with
// probability (y / x)^(1 - a), on average Gamma(1 + a) > 0.88. Larger shapes are marked as rejected.
template <int most>
void propose_gammas(const float* __restrict shapes, float* __restrict draws, int n, Random& random) {
  const std::uint32_t offset = new_key(random), keys[] = {new_key(random), new_key(random)};
  alignas(64) std::uint32_t places[most];
  alignas(64) float ys[most], ratios[most];
  for (int i = 0; i < n; ++i) places[i] = hash(offset + static_cast<std::uint32_t>(i));
  for (int i = 0; i < n; ++i) ys[i] = log(uniform(places[i], keys[0])) / larger(shapes[i], least_weight);
  for (int i = 0; i < n; ++i) ys[i] = larger(exp(ys[i]), least_weight);
  for (int i = 0; i < n; ++i) {
    const float y = ys[i], series = 1 + y * (0.5f + y * (1.f / 3 + y * 0.25f));  // 1 - y would lose a small y.
    ratios[i] = y < 1.f / 32 ? series : -log(larger(1 - y, 0x1p-25f)) / y;
  }
  for (int i = 0; i < n; ++i) draws[i] = log(uniform(places[i], keys[1]));
  for (int i = 0; i < n; ++i) {
    const bool accepted = (shapes[i] <= 1) & (draws[i] <= (shapes[i] - 1) * log(ratios[i]));
    const float draw = accepted ? ys[i] * ratios[i] : rejected;
    draws[i] = shapes[i] > 0 ? draw : 0;
  }
}

// Most cells of Theta and Phi have no count, and so a small shape. The others are gathered for the general method.
void gammas(std::span<float> values, Random& random) {
  constexpr int batch = 1024;
  alignas(64) float shapes[batch];
  int places[batch];
  for (std::size_t start = 0; start < values.size(); start += batch) {
    float* const out = values.data() + start;
    const int n = static_cast<int>(std::min<std::size_t>(batch, values.size() - start));
    std::memcpy(shapes, out, n * sizeof(float));
    propose_gammas<batch>(shapes, out, n, random);
    const int n_left = find_at_most(Row{out}, rejected, n, places);
    for (int i = 0; i < n_left; ++i) shapes[i] = shapes[places[i]];
    std::fill(shapes + n_left, shapes + padded(n_left), 1.f);
    log_gammas({shapes, static_cast<std::size_t>(padded(n_left))}, random);
    for (int i = 0; i < padded(n_left); ++i) shapes[i] = larger(exp(shapes[i]), least_weight);
    for (int i = 0; i < n_left; ++i) out[places[i]] = shapes[i];
  }
}

// Uniform draws, in whole groups of lanes.
[[gnu::always_inline]] inline void fractions(float* draws, int n, Random& random) {
  const std::uint64_t bits = random.bits();
  const auto offset = static_cast<std::uint32_t>(bits), key = static_cast<std::uint32_t>(bits >> 32);
  for (int i = 0; i < padded(n); ++i) draws[i] = uniform(hash(offset + static_cast<std::uint32_t>(i)), key);
}

void logistics(std::span<float> draws, Random& random) {
  fractions(draws.data(), static_cast<int>(draws.size()), random);
  for (float& u : draws) u = log(u / (1 - u));
}
