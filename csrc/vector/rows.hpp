// Loops over padded rows, a vector at a time.

using Ints = decltype(Floats{} < Floats{});
inline constexpr int width = sizeof(Floats) / sizeof(float), parts = lanes / width;

[[gnu::always_inline]] inline Floats load(const float* from) {
  Floats x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

[[gnu::always_inline]] inline Ints load(const std::int32_t* from) {
  Ints x;
  __builtin_memcpy(&x, from, sizeof x);
  return x;
}

[[gnu::always_inline]] inline void store(float* to, Floats x) { __builtin_memcpy(to, &x, sizeof x); }

[[gnu::always_inline]] inline Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

// For the vector of phenotypes from p on: 1 at `phenotype`, and 0 elsewhere.
[[gnu::always_inline]] inline Ints indicator(int p, int phenotype) {
  static constexpr std::int32_t places[lanes] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return -(load(places) + p == phenotype);
}

// Lists the places below n at which values(place) is at most `limit`, and returns how many there are.
[[gnu::always_inline]] inline int find_at_most(const auto& values, float limit, int n, int* places) {
  int n_found = 0;
  for (int first = 0; first < n; first += 64) {
    std::uint64_t found = 0;
    for (int i = first; i < std::min(first + 64, n); i += width)
      found |= std::uint64_t{at_most(values(i), limit)} << (i - first);
    n_found += list_bits(found, first, places + n_found);
  }
  return n_found;
}

struct Row {
  const float* cells;
  [[gnu::always_inline]] Floats operator()(int p) const { return load(cells + p); }
};

struct Negated {
  const std::int32_t* counts;
  [[gnu::always_inline]] Floats operator()(int p) const { return to_floats(-load(counts + p)); }
};

struct Difference {
  const float *a, *b;
  [[gnu::always_inline]] Floats operator()(int p) const { return load(a + p) - load(b + p); }
};

int find_within(const float* x, const float* limits, int n, int* places) {
  return find_at_most(Difference{x, limits}, 0, n, places);
}

int find_positive(const std::int32_t* counts, int n, int* places) {
  return find_at_most(Negated{counts}, -1, n, places);
}

void add_counts(const float* x, const std::int32_t* counts, int n, float* sums) {
  for (int i = 0; i < n; i += width) store(sums + i, load(x + i) + to_floats(load(counts + i)));
}

// Calls Step::run<stride> with the length of a row as a constant if it is a usual one, so that its loops unroll.
template <class Step, int fixed = 12 * lanes, class... Arguments>
auto unrolled(int stride, Arguments&&... arguments) {
  if constexpr (fixed > 0)
    if (stride != fixed) return unrolled<Step, fixed - lanes>(stride, arguments...);
  return Step::template run<fixed>(arguments...);
}

// Rows come from far caches, in an order that the processor cannot guess.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* row, int n) {
  for (int i = 0; i < n; i += 64 / sizeof(T)) __builtin_prefetch(row + i);
}
