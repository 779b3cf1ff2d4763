// Reverse-mode differentiation (Griewank and Walther 2008) of what is computed once for all patients.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace phenomix::latent_class {

class Tape;

// Without a tape it is a constant.
struct Scalar {
  double value = 0;
  int index = 0;
  Tape* tape = nullptr;

  Scalar() = default;
  Scalar(double constant) : value(constant) {}
  Scalar(double value, int index, Tape* tape) : value(value), index(index), tape(tape) {}
};

class Tape {
 public:
  void clear() { nodes_.assign(1, {}); }  // Node 0 stands for every constant.

  Scalar record(double value, int a = 0, double slope_a = 0, int b = 0, double slope_b = 0) {
    nodes_.push_back({a, b, slope_a, slope_b, 0});
    return {value, static_cast<int>(nodes_.size()) - 1, this};
  }

  // The derivative of the log-likelihood in x: add to it, call `propagate`, then read it at the parameters.
  double& adjoint(const Scalar& x) { return nodes_[x.index].adjoint; }

  void propagate() {
    for (std::size_t i = nodes_.size() - 1; i > 0; --i) {
      const Node node = nodes_[i];
      if (node.a) nodes_[node.a].adjoint += node.adjoint * node.slope_a;
      if (node.b) nodes_[node.b].adjoint += node.adjoint * node.slope_b;
    }
  }

 private:
  struct Node {
    int a, b;
    double slope_a, slope_b, adjoint;
  };
  std::vector<Node> nodes_;
};

inline Scalar derived(double value, const Scalar& a, double slope_a, const Scalar& b = {}, double slope_b = 0) {
  Tape* tape = a.tape ? a.tape : b.tape;
  return tape ? tape->record(value, a.index, slope_a, b.index, slope_b) : Scalar(value);
}

inline Scalar operator+(const Scalar& a, const Scalar& b) { return derived(a.value + b.value, a, 1, b, 1); }
inline Scalar operator-(const Scalar& a, const Scalar& b) { return derived(a.value - b.value, a, 1, b, -1); }
inline Scalar operator*(const Scalar& a, const Scalar& b) { return derived(a.value * b.value, a, b.value, b, a.value); }
inline Scalar operator/(const Scalar& a, const Scalar& b) {
  const double inverse = 1 / b.value, ratio = a.value * inverse;
  return derived(ratio, a, inverse, b, -ratio * inverse);
}

inline Scalar exp(const Scalar& x) {
  const double value = std::exp(x.value);
  return derived(value, x, value);
}

inline Scalar log(const Scalar& x) { return derived(std::log(x.value), x, 1 / x.value); }

inline Scalar sqrt(const Scalar& x) {
  const double root = std::sqrt(x.value);
  return derived(root, x, 0.5 / root);
}

inline Scalar clamp(const Scalar& x, double low, double high) {
  return x.value < low ? low : x.value > high ? high : x;
}

inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
inline double expit(double x) { return 1 / (1 + std::exp(-x)); }
inline Scalar softplus(const Scalar& x) { return derived(softplus(x.value), x, expit(x.value)); }

inline double normal_density(double x) {
  return std::exp(-x * x / 2) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}
inline double normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }
inline Scalar normal_cdf(const Scalar& x) { return derived(normal_cdf(x.value), x, normal_density(x.value)); }

// Abramowitz and Stegun's approximation 26.2.22, refined by Halley's method.
inline Scalar normal_quantile(const Scalar& p) {
  const double tail = std::min(p.value, 1 - p.value), t = std::sqrt(-2 * std::log(tail));
  double x = (2.30753 + 0.27061 * t) / (1 + t * (0.99229 + 0.04481 * t)) - t;
  for (int step = 0; step < 2; ++step) {
    const double newton = (normal_cdf(x) - tail) / normal_density(x);
    x -= newton / (1 + x * newton / 2);
  }
  return derived(p.value < 0.5 ? x : -x, p, 1 / normal_density(x));
}

}  // namespace phenomix::latent_class
