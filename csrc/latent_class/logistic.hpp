// A yes/no column with covariates: logit P(yes) = the class's log-odds + x.b.
// A random effect adds 1.7 * loading * u, and the log-odds are stretched by sqrt(1 + loading^2), which keeps the
// marginal rate nearly as it was (Zeger, Liang and Albert 1988).
#pragma once

#include "tile.hpp"

namespace phenomix::latent_class {

class Logistic {
 public:
  Logistic(const Part& part, std::span<const double> outcomes, const States& states)
      : covariates_(part.covariates),
        y_(tiled(outcomes)),
        seen_(tiled_presence(outcomes)),
        log_odds_(part, "log_odds", states.n_classes),
        loading_(part, "loading", states.n_classes, true),
        effects_(part, "effects", covariates_.size()),
        intercepts_(states.size()),
        ratios_(states.size()) {}

  void prepare(std::span<const Scalar> theta, const States& states) {
    read(theta, log_odds_, loading_, effects_);
    for (int s = 0; s < states.size(); ++s) {
      const Scalar loading = loading_[s / states.n_nodes()];
      const Scalar shift = loading * (kLogitPerProbit * states.nodes[s % states.n_nodes()]);
      intercepts_[s] = clamp(log_odds_[s / states.n_nodes()] * sqrt(1 + loading * loading) + shift, -kLimit, kLimit);
      ratios_[s] = std::exp(intercepts_[s].value);
    }
  }

  void add(const Tile& tile, Evidence& evidence) {
    const Column &y = y_[tile.index], &seen = seen_[tile.index];
    evidence.make_room(tile);
    tile.fill(odds_, 0);
    tile.predict(covariates_, effects_.values(), odds_);
    tile.each([&](int i) {
      const Vector t = clamp(odds_[i], kLimit);
      evidence.shared[i] += y[i] * t;
      odds_[i] = seen[i] * exp(t);
    });
    for (std::size_t s = 0; s < ratios_.size(); ++s) {
      Column &log = evidence.log[s], &divisor = evidence.divisor[s];
      tile.each([&, intercept = intercepts_[s].value, ratio = ratios_[s]](int i) {
        log[i] += y[i] * intercept;
        divisor[i] *= 1 + odds_[i] * ratio;
      });
    }
  }

  void differentiate(const Tile& tile, const Masses& masses, Tape& tape) const {
    const Column& y = y_[tile.index];
    Column slope;
    tile.fill(slope, 0);
    for (std::size_t s = 0; s < ratios_.size(); ++s) {
      tape.adjoint(intercepts_[s]) += tile.add_up([&, &mass = masses[s], ratio = ratios_[s]](int i) {
        const Vector odds = odds_[i] * ratio, residual = mass[i] * (y[i] - odds / (1 + odds));
        slope[i] += residual;
        return residual;
      });
    }
    tile.project(covariates_, effects_.values(), slope, tape);
  }

 private:
  static constexpr double kLogitPerProbit = 1.7;

  std::vector<int> covariates_;
  std::vector<Column> y_, seen_;
  Block log_odds_, loading_, effects_;
  std::vector<Scalar> intercepts_;
  std::vector<double> ratios_;
  Column odds_;  // exp(x.b) for the present tile, and 0 where the column is blank.
};

}  // namespace phenomix::latent_class
