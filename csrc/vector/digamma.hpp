// What special.hpp's digamma does, but free of branches and calls. The error is below 1e-9.

// For normal x > 0, as in math.hpp.
[[gnu::always_inline]] inline double log(double x) {
  constexpr std::uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd, two_to_52 = 0x4330000000000000;
  const auto bits = __builtin_bit_cast(std::uint64_t, x), exponent = (bits + (one - root_half)) >> 52;
  const double m = __builtin_bit_cast(double, bits - (exponent << 52) + one), s = (m - 1) / (m + 1), s2 = s * s;
  const double e = __builtin_bit_cast(double, exponent | two_to_52) - (0x1p52 + 1023);
  return e * std::numbers::ln2 +
         s * (2 + s2 * (2. / 3 + s2 * (2. / 5 + s2 * (2. / 7 + s2 * (2. / 9 + s2 * (2. / 11))))));
}

// log(x + 6) - digamma(x), by six steps of the recurrence and Stirling's series. The steps pair up: with
// t = x (x + 5), their product is t (t + 4) (t + 6).
[[gnu::always_inline]] inline double digamma_shortfall(double x) {
  const double t = x * (x + 5), r = 1 / (x + 6), r2 = r * r;
  const double recurrence = (2 * x + 5) * (24 + t * (20 + 3 * t)) / (t * (t + 4) * (t + 6));
  return recurrence + r / 2 + r2 * (1. / 12 - r2 * (1. / 120 - r2 * (1. / 252 - r2 * (1. / 240))));
}

void rising_slopes(std::span<const double> x, std::span<const double> n, std::span<double> slopes) {
  for (std::size_t i = 0; i < x.size(); ++i)
    slopes[i] = log(1 + n[i] / (x[i] + 6)) + (digamma_shortfall(x[i]) - digamma_shortfall(x[i] + n[i]));
}
