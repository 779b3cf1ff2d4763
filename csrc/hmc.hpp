// Hamiltonian Monte Carlo (Neal 2011) with unit masses, and a step size tuned by dual averaging
// (Hoffman and Gelman 2014). A density is called as density(x, gradient) and returns its logarithm at x. If it has
// differentiate(x, gradient), which is false outside the support, that serves for all but a path's last step.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <numbers>
#include <span>
#include <vector>

#include "check.hpp"
#include "random.hpp"

namespace phenomix::hmc {

template <class F>
concept Density = requires(F density, std::span<const double> x, std::span<double> gradient) {
  { density(x, gradient) } -> std::convertible_to<double>;
};

struct Point {
  std::vector<double> x, gradient;
  double log_density;

  Point(Density auto& density, std::vector<double> start)
      : x(std::move(start)), gradient(x.size()), log_density(density(x, gradient)) {}
};

struct Outcome {
  double acceptance;  // The probability, not the decision.
  bool diverged;
};

// False outside the support.
bool evaluate(Density auto& density, Point& point, bool need_value) {
  if constexpr (requires { density.differentiate(point.x, point.gradient); })
    if (!need_value) return density.differentiate(point.x, point.gradient);
  return std::isfinite(point.log_density = density(point.x, point.gradient));
}

Outcome transition(Density auto& density, Point& point, double step, int n_steps, Random& random) {
  Point end = point;
  std::vector<double> momentum(point.x.size());
  for (double& m : momentum) m = random.normal();
  const auto energy = [&] {
    double kinetic = 0;
    for (double m : momentum) kinetic += m * m / 2;
    return kinetic - end.log_density;
  };
  const auto kick = [&] {
    for (std::size_t i = 0; i < momentum.size(); ++i) momentum[i] += step / 2 * end.gradient[i];
  };

  const double before = energy();
  for (int leap = 0; leap < n_steps; ++leap) {
    kick();
    for (std::size_t i = 0; i < momentum.size(); ++i) end.x[i] += step * momentum[i];
    if (!evaluate(density, end, leap + 1 == n_steps)) return {0, true};
    kick();
  }
  const double error = energy() - before;
  if (!(error < 1000)) return {0, true};
  const double acceptance = std::min(1.0, std::exp(-error));
  if (random.uniform() < acceptance) point = std::move(end);
  return {acceptance, false};
}

// Plain numbers, so that a checkpoint can hold them.
struct StepSize {
  double log_step, log_average, log_centre, shortfall = 0, n_updates = 0;

  explicit StepSize(double start = 0.5) : log_step(std::log(start)), log_average(log_step), log_centre(log_step + 1) {}

  double get(bool adapting) const { return std::exp(adapting ? log_step : log_average); }

  void update(double acceptance, double target) {
    n_updates += 1;
    shortfall += (target - acceptance - shortfall) / (n_updates + 10);
    log_step = std::clamp(log_centre - std::sqrt(n_updates) / 0.05 * shortfall, -20.0, 3.0);
    log_average += (log_step - log_average) * std::pow(n_updates, -0.75);
  }
};

struct Chain {
  std::vector<double> draws, log_density;
  double acceptance = 0, step = 0;
  int divergences = 0;
};

// For coordinates in which the posterior is near a standard normal, where a quarter turn gives an independent draw.
// The path's length is jittered, because a fixed one can return to its start.
Chain sample(Density auto& density, std::vector<double> start, int n_warmup, int n_draws, Random random,
             double target = 0.8, double length = std::numbers::pi / 2) {
  require(!start.empty() && n_warmup >= 0 && n_draws > 0, "HMC needs a start, and a positive number of draws");
  require(target > 0 && target < 1 && length > 0, "HMC needs a target acceptance in (0, 1) and a positive length");
  Point point(density, std::move(start));
  require(std::isfinite(point.log_density), "the density is not finite at HMC's start");
  StepSize size;
  Chain chain;
  for (int draw = -n_warmup; draw < n_draws; ++draw) {
    const double step = size.get(draw < 0) * (0.8 + 0.4 * random.uniform());
    const double n_steps = std::clamp(std::round(length * (0.7 + 0.9 * random.uniform()) / step), 1.0, 256.0);
    const Outcome outcome = transition(density, point, step, static_cast<int>(n_steps), random);
    if (draw < 0) {
      size.update(outcome.acceptance, target);
      continue;
    }
    chain.draws.insert(chain.draws.end(), point.x.begin(), point.x.end());
    chain.log_density.push_back(point.log_density);
    chain.acceptance += outcome.acceptance / n_draws;
    chain.divergences += outcome.diverged;
  }
  chain.step = size.get(false);
  return chain;
}

}  // namespace phenomix::hmc
