// Each class's probability before any outcome is seen: multinomial logistic regression against the first class.
// With two classes and Hubbard's eta uniform on (-h, h), it is [softplus(t + h) - softplus(t - h)] / 2h for a case.
#pragma once

#include "tile.hpp"

namespace phenomix::latent_class {

class Membership {
 public:
  Membership(const Part& part, int n_classes, double half_width)
      : covariates_(part.covariates),
        half_width_(half_width),
        intercepts_(part, "intercept", n_classes - 1),
        effects_(part, "effects", (n_classes - 1) * covariates_.size()),
        prior_(n_classes) {
    require(half_width >= 0 && half_width <= kLimit, "eta's half-width must be from 0 to 40");
    require(half_width == 0 || n_classes == 2, "eta needs two classes");
  }

  void prepare(std::span<const Scalar> theta) { read(theta, intercepts_, effects_); }

  const std::vector<Column>& prior(const Tile& tile) {
    if (covariates_.empty() && tile.index > 0) return prior_;
    Column total;
    tile.fill(total, 1);
    for (std::size_t k = 1; k < prior_.size(); ++k) {
      Column& odds = prior_[k];
      tile.fill(odds, intercepts_[k - 1].value);
      tile.predict(covariates_, effects(k), odds);
      tile.each([&](int i) { total[i] += odds[i] = exp(clamp(odds[i], kLimit)); });
    }
    if (half_width_ > 0) return integrate_eta(tile), prior_;
    tile.each([&](int i) { prior_[0][i] = 1 / total[i]; });
    for (std::size_t k = 1; k < prior_.size(); ++k) tile.each([&](int i) { prior_[k][i] *= prior_[0][i]; });
    return prior_;
  }

  // Of the sum over classes of mass * log(prior). `total` is the sum of the masses.
  void differentiate(const Tile& tile, const std::vector<Column>& mass, const Column& total, Tape& tape) const {
    for (std::size_t k = 1; k < prior_.size(); ++k) {
      Column slope;
      tile.each([&](int i) { slope[i] = mass[k][i] - total[i] * prior_[k][i]; });
      if (half_width_ > 0) tile.each([&](int i) { slope[i] *= eta_slope_[i] / (prior_[0][i] * prior_[1][i]); });
      tape.adjoint(intercepts_[k - 1]) += tile.add_up([&](int i) { return slope[i]; });
      tile.project(covariates_, effects(k), slope, tape);
    }
  }

 private:
  std::span<const Scalar> effects(std::size_t k) const {
    return effects_.values().subspan((k - 1) * covariates_.size(), covariates_.size());
  }

  void integrate_eta(const Tile& tile) {
    const double up = std::exp(half_width_), down = 1 / up, density = 0.5 / half_width_, margin = 1e-12;
    tile.each([&](int i) {
      const Vector high = 1 + prior_[1][i] * up, low = 1 + prior_[1][i] * down, inverse = 1 / (high * low);
      prior_[1][i] = log(high * high * inverse) * (density * (1 - 2 * margin)) + margin;
      prior_[0][i] = 1 - prior_[1][i];
      eta_slope_[i] = (high - low) * inverse * density;
    });
  }

  std::vector<int> covariates_;
  double half_width_;
  Block intercepts_, effects_;
  std::vector<Column> prior_;
  Column eta_slope_;  // The derivative of a case's probability in t.
};

}  // namespace phenomix::latent_class
