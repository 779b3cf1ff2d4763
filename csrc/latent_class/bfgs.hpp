// BFGS with backtracking (Nocedal and Wright 2006, chapter 6), as a maximiser. It is written out so that it can give
// up on reaching a known maximum, which halves the work of a search.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace phenomix::latent_class {

struct Optimum {
  std::vector<double> u, covariance;    // The latter approximates minus the inverse Hessian.
  double value = NAN, gain = HUGE_VAL;  // Twice what a further step is expected to add.
  int known = -1;                       // The known maximum that was reached, if one was.

  // Whether a search at `other` has nearly reached this maximum: in value, and to about half an SD in each coordinate.
  bool attracts(const Optimum& other) const {
    double distance = 0;
    for (std::size_t i = 0; i < u.size(); ++i)
      distance += std::pow(other.u[i] - u[i], 2) / covariance[i * u.size() + i];
    return other.value <= value + 1e-3 && other.value > value - 3 && distance < 1 + u.size() / 5.0;
  }
};

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

inline void multiply(std::span<const double> matrix, std::span<const double> x, std::span<double> product) {
  for (std::size_t i = 0; i < x.size(); ++i) product[i] = dot(matrix.subspan(i * x.size(), x.size()), x);
}

// Nocedal and Wright's 6.17. `change` is how far the gradient fell over `step`.
inline void bfgs_update(std::span<double> covariance, std::span<const double> step, std::span<const double> change) {
  const std::size_t n = step.size();
  const double curvature = dot(step, change);
  if (!(curvature > 0)) {  // The density is convex here, so longer steps will do.
    for (double& entry : covariance) entry *= 2;
    return;
  }
  std::vector<double> partner(n);
  multiply(covariance, change, partner);
  const double half = (1 + dot(change, partner) / curvature) / 2;
  for (std::size_t i = 0; i < n; ++i) partner[i] = (half * step[i] - partner[i]) / curvature;
  for (std::size_t i = 0; i < n; ++i) {
    const double a = step[i], b = partner[i];
    for (std::size_t j = 0; j < n; ++j) covariance[i * n + j] += a * partner[j] + b * step[j];
  }
}

Optimum maximise(auto density, Optimum at, std::span<const Optimum> known, double tolerance, int max_steps) {
  constexpr double kLongestStep = 1.5, kSufficientRise = 1e-4;
  const std::size_t n = at.u.size();
  std::vector<double> gradient(n), direction(n), trial(n), new_gradient(n);
  at.value = density(at.u, gradient);
  for (int n_steps = 0; n_steps < max_steps && std::isfinite(at.value); ++n_steps) {
    for (std::size_t i = 0; i < known.size(); ++i) {
      if (known[i].attracts(at)) return at.known = static_cast<int>(i), at;
    }
    multiply(at.covariance, gradient, direction);
    if (!((at.gain = dot(gradient, direction)) >= tolerance)) break;
    const auto [least, most] = std::ranges::minmax(direction);
    double length = std::min(1.0, kLongestStep / std::max(most, -least)), value = NAN;
    const auto rises = [&] {
      for (std::size_t i = 0; i < n; ++i) trial[i] = at.u[i] + length * direction[i];
      return (value = density(trial, new_gradient)) > at.value + kSufficientRise * length * at.gain;
    };
    for (int n_tries = 1; !rises(); ++n_tries, length /= 3) {
      if (n_tries == 20) return at;
    }
    for (std::size_t i = 0; i < n; ++i) direction[i] *= length, gradient[i] -= new_gradient[i];
    bfgs_update(at.covariance, direction, gradient);
    at.u = trial, at.value = value, gradient = new_gradient;
  }
  return at;
}

}  // namespace phenomix::latent_class
