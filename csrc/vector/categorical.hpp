// Drawing a phenotype from unnormalised weights, in two steps: first a lane, then a phenotype within that lane.
// Running sums within lanes cost one addition a vector; only the 16 lane totals need a sum across lanes.

// Adds the end of each run of `run` lanes to the whole of the run that it is paired with.
template <int run, int... lane>
[[gnu::always_inline]] inline Floats carry(Floats x, std::integer_sequence<int, lane...>) {
#ifdef __clang__
  return x + __builtin_shufflevector(x, Floats{}, (lane & run ? (lane & -run) - 1 : width)...);
#else
  return x + __builtin_shuffle(x, Floats{}, decltype(x < x){(lane & run ? (lane & -run) - 1 : width)...});
#endif
}

// Prefix sums over the 16 lanes, in Sklansky's order, which splits into registers of any width.
[[gnu::always_inline]] inline void accumulate(Floats (&x)[parts]) {
  constexpr auto each = std::make_integer_sequence<int, width>{};
  for (Floats& part : x) {
    part = carry<2>(carry<1>(part, each), each);
    if constexpr (width > 4) part = carry<4>(part, each);
    if constexpr (width > 8) part = carry<8>(part, each);
  }
  for (int run = 1; run < parts; run *= 2)
    for (int part = 0; part < parts; ++part)
      if (part & run) x[part] += x[(part & -run) - 1][width - 1];
}

// The sum of a[p] b[p] over whole groups of lanes.
[[gnu::always_inline]] inline float dot(const float* a, const float* b, int stride) {
  Floats sums[parts] = {};
  for (int p = 0; p < stride; p += lanes)
    for (int part = 0; part < parts; ++part) sums[part] += load(a + p + part * width) * load(b + p + part * width);
  accumulate(sums);
  return sums[parts - 1][width - 1];
}

// A source of weights has weights(p), the vector of those from phenotype p on.
struct Product {
  const float *a, *b;
  [[gnu::always_inline]] Floats operator()(int p) const { return load(a + p) * load(b + p); }
};

// A draw is a long chain of dependent steps, of which the processor can overlap only a few. So the hot loops take a
// batch of distributions through each step in turn: `weigh`, `close`, `find_lane` and `find_phenotype`.
class Categorical {
 public:
  struct Lane {
    int number;
    float rest;  // Of the target, beyond the lanes before.
  };

  Categorical() = default;

  [[gnu::always_inline]] Categorical(const auto& weights, int stride, float* running) {
    weigh(weights, stride, running);
    close();
  }

  // `running` is a row of working memory.
  [[gnu::always_inline]] void weigh(const auto& weights, int stride, float* running) {
    running_ = running;
    Floats sums[parts];
    for (int part = 0; part < parts; ++part) store(running + part * width, sums[part] = weights(part * width));
    for (int p = lanes; p < stride; p += lanes)
      for (int part = 0; part < parts; ++part)
        store(running + p + part * width, sums[part] += weights(p + part * width));
    for (int part = 0; part < parts; ++part) store(ends() + part * width, sums[part]);
  }

  [[gnu::always_inline]] void close() {
    Floats sums[parts];
    for (int part = 0; part < parts; ++part) sums[part] = load(ends() + part * width);
    accumulate(sums);
    bounds_[lanes - 1] = 0;
    for (int part = 0; part < parts; ++part) store(ends() + part * width, sums[part]);
  }

  float total() const { return bounds_[2 * lanes - 1]; }

  // `fraction` is from 0 to below 1.
  [[gnu::always_inline]] Lane find_lane(float fraction) const {
    const float target = fraction * total();
    unsigned passed = 0;
    for (int part = 0; part < parts; ++part)
      passed |= at_most(load(bounds_ + lanes + part * width), target) << part * width;
    const int number = __builtin_popcount(passed);
    return {number, target - bounds_[lanes - 1 + number]};
  }

  // Never a phenotype of zero weight, and so never the padding.
  [[gnu::always_inline]] int find_phenotype(Lane lane, int stride) const {
    // Positive floats are ordered as their bits are, and the integer units are the idle ones.
    const auto bits = [](float x) { return __builtin_bit_cast(std::uint32_t, x); };
    const float* const column = running_ + lane.number;
    const std::uint32_t limit = std::min(bits(lane.rest), bits(column[stride - lanes]) - 1);
    int first = 0, span = stride - lanes;
    while (span > 12 * lanes) {  // A long column is halved until it is short.
      const int half = padded(span / 2);
      first += (bits(column[first + half - lanes]) <= limit) * (span - half);
      span = half;
    }
    int passed = 0;
    for (int p = 0; p < span; p += lanes) passed += bits(column[first + p]) <= limit;
    return first + passed * lanes + lane.number;
  }

  [[gnu::always_inline]] int draw(float fraction, int stride) const {
    return find_phenotype(find_lane(fraction), stride);
  }

 private:
  float* ends() { return bounds_ + lanes; }

  alignas(64) float bounds_[2 * lanes];  // A zero, then the lanes' ends, which start on a cache line.
  const float* running_;
};
