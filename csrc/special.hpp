// log Gamma and digamma for x > 0, by a few steps of their recurrences and then Stirling's series (error below 1e-9).
// std::lgamma is slower, and writes to a global.
#pragma once

#include <cmath>
#include <numbers>

namespace phenomix {

inline double log_gamma(double x) {
  double product = 1;
  for (; x < 8; x += 1) product *= x;
  const double r = 1 / x, r2 = r * r;
  const double series = r * (1.0 / 12 - r2 * (1.0 / 360 - r2 * (1.0 / 1260 - r2 * (1.0 / 1680))));
  const double shift = product == 1 ? 0 : std::log(product);
  return (x - 0.5) * std::log(x) - x + 0.9189385332046727 + series - shift;
}

// log(x + 6) - digamma(x), for a number or a vector of them. The recurrence's six steps pair up: with t = x (x + 5),
// their product is t (t + 4) (t + 6).
template <class T>
T digamma_shortfall(T x) {
  const T t = x * (x + 5), r = 1 / (x + 6), r2 = r * r;
  const T recurrence = (2 * x + 5) * (24 + t * (20 + 3 * t)) / (t * (t + 4) * (t + 6));
  return recurrence + r / 2 + r2 * (1. / 12 - r2 * (1. / 120 - r2 * (1. / 252 - r2 * (1. / 240))));
}

inline double digamma(double x) { return std::log(x + 6) - digamma_shortfall(x); }

// log of x (x + 1) ... (x + n - 1).
inline double log_rising(double x, int n) {
  if (n == 0) return 0;
  if (n > 16) return log_gamma(x + n) - log_gamma(x);
  double product = x;
  for (int j = 1; j < n; ++j) product *= x + j;
  return std::log(product);
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

inline double log_logistic(double x) { return std::fmin(x, 0) - std::log1p(std::exp(-std::fabs(x))); }

}  // namespace phenomix
