// Columns with few values and no covariates, whose log density is a table of cells by states.
// The parameters give each class's marginal distribution. The random effect and pairs enter through copulas, which
// leave that distribution as it is, so a sensitivity means the same in every model.
#pragma once

#include <algorithm>

#include "tile.hpp"

namespace phenomix::latent_class {

using Scalars = std::vector<Scalar>;

// Continuation-ratio logits (Agresti 2002, 7.4.3): the log-odds of passing each level, having reached it.
inline void categorical(std::span<const Scalar> log_odds, Scalars& log_p) {
  Scalar reached;
  for (std::size_t level = 0; level < log_odds.size(); ++level) {
    log_p[level] = reached - softplus(log_odds[level]);
    reached = log_p[level] + log_odds[level];
  }
  log_p.back() = reached;
}

// Adjacent-category logits (Agresti 2002, 7.4.1): the log-odds of each level against the one below.
inline void ordinal(std::span<const Scalar> log_odds, Scalars& log_p) {
  Scalar log_total = log_p[0] = 0;
  for (std::size_t level = 1; level < log_p.size(); ++level) {
    log_p[level] = log_p[level - 1] + log_odds[level - 1];
    log_total = log_total + softplus(log_p[level] - log_total);
  }
  for (Scalar& value : log_p) value = value - log_total;
}

inline void poisson(const Scalar& log_mean, Scalars& log_p) {
  log_p[0] = 0 - exp(log_mean);
  for (std::size_t y = 1; y < log_p.size(); ++y) log_p[y] = log_p[y - 1] + log_mean - std::log(y);
}

// With variance mean + dispersion * mean^2.
inline void negative_binomial(const Scalar& log_mean, const Scalar& log_dispersion, Scalars& log_p) {
  const Scalar size = exp(0 - log_dispersion), log_odds = log_mean + log_dispersion;
  const Scalar log_success = log_odds - softplus(log_odds);
  log_p[0] = 0 - size * softplus(log_odds);
  for (std::size_t y = 1; y < log_p.size(); ++y) log_p[y] = log_p[y - 1] + log_success + log((size + (y - 1.0)) / y);
}

// P(A and B) from P(A), P(B) and their odds ratio (Plackett 1965), in a form that is stable at a ratio of 1.
inline Scalar plackett(const Scalar& a, const Scalar& b, const Scalar& ratio) {
  const Scalar excess = ratio - 1, linear = 1 + excess * (a + b), twice = 2 * ratio * a * b;
  return twice / (linear + sqrt(clamp(linear * linear - 2 * excess * twice, 1e-300, HUGE_VAL)));
}

class Discrete {
 public:
  // `parent` is the column that this one is paired with, if any: the table then holds P(this | parent).
  Discrete(const Part& part, const States& states, int parent, int n_parent_levels, bool is_parent)
      : kind_(part.kind == "categorical" ? kCategorical
              : part.kind == "ordinal"   ? kOrdinal
                                         : kCount),
        n_levels_(part.n_levels),
        parent_(parent),
        n_parent_levels_(n_parent_levels),
        location_(part, kind_ == kCount ? "log_mean" : "log_odds",
                  states.n_classes * (kind_ == kCount ? 1 : n_levels_ - 1)),
        dispersion_(part, "log_dispersion", states.n_classes, true),
        loading_(part, "loading", states.n_classes, true),
        association_(part, "association", states.n_classes * (parent >= 0)),
        log_p_(n_levels_),
        above_(is_parent || parent >= 0 || loading_ ? states.size() * (n_levels_ + 1) : 0),
        table_(n_cells() * states.size()) {}

  int parent() const { return parent_; }

  // Cell 0 is a blank. Then come the levels beside a blank parent, and beside each of the parent's levels.
  int n_cells() const { return 1 + n_levels_ * (1 + n_parent_levels_); }
  int cell(double y, double of_parent) const {
    return std::isnan(y) ? 0 : 1 + int(y) + (std::isnan(of_parent) ? 0 : n_levels_ * (1 + int(of_parent)));
  }
  const Scalar* cell_values(int cell, int n_states) const { return &table_[cell * n_states]; }

  void prepare(std::span<const Scalar> theta, const States& states) {
    read(theta, location_, dispersion_, loading_, association_);
    for (int k = 0; k < states.n_classes; ++k) {
      marginal(k);
      if (!above_.empty()) cumulate(k, states);
      for (int s = k * states.n_nodes(); s < (k + 1) * states.n_nodes(); ++s) {
        for (int y = 0; y < n_levels_; ++y) {
          table_[(1 + y) * states.size() + s] = loading_ ? floored_log(above(s, y) - above(s, y + 1)) : log_p_[y];
        }
      }
    }
  }

  // After every column's `prepare`. Each joint probability is a rectangle of the copula.
  void pair_with(const Discrete& parent, const States& states) {
    Scalars upper(n_levels_ + 1), lower(n_levels_ + 1);  // P(parent >= a and this >= y), for a and for a + 1.
    for (int s = 0; s < states.size(); ++s) {
      const Scalar ratio = exp(clamp(association_[s / states.n_nodes()], -20, 20));
      for (int y = 0; y < n_levels_; ++y) upper[y] = above(s, y);
      for (int a = 0; a < n_parent_levels_; ++a, upper.swap(lower)) {
        const Scalar& beyond = parent.above(s, a + 1);
        lower[0] = beyond;
        for (int y = 1; y < n_levels_; ++y)
          lower[y] = a + 1 < n_parent_levels_ ? plackett(beyond, above(s, y), ratio) : 0;
        const Scalar log_parent = parent.cell_values(1 + a, states.size())[s];
        for (int y = 0; y < n_levels_; ++y) {
          const Scalar joint = (upper[y] - upper[y + 1]) - (lower[y] - lower[y + 1]);
          const Scalar log_given = floored_log(joint) - clamp(log_parent, std::log(kFloor * n_levels_), 0);
          table_[cell(y, a) * states.size() + s] = log_given;
        }
      }
    }
  }

 private:
  // Differences of cumulative probabilities mean nothing below this.
  static constexpr double kFloor = 1e-14;
  enum Kind { kCategorical, kOrdinal, kCount };

  static Scalar floored_log(const Scalar& p) { return log(clamp(p, kFloor, 1)); }

  Scalar& above(int state, int y) { return above_[state * (n_levels_ + 1) + y]; }
  const Scalar& above(int state, int y) const { return above_[state * (n_levels_ + 1) + y]; }

  void marginal(int k) {
    if (kind_ == kCount) {
      return dispersion_ ? negative_binomial(location_[k], dispersion_[k], log_p_) : poisson(location_[k], log_p_);
    }
    const auto log_odds = location_.values().subspan(k * (n_levels_ - 1), n_levels_ - 1);
    kind_ == kOrdinal ? ordinal(log_odds, log_p_) : categorical(log_odds, log_p_);
  }

  // P(Y >= y | class, u) = Phi(Phi^-1(P(Y >= y | class)) sqrt(1 + loading^2) + loading u): Qu, Tan and Kutner (1996).
  void cumulate(int k, const States& states) {
    const Scalar loading = loading_[k], stretch = sqrt(1 + loading * loading);
    Scalar marginal = 1;
    for (int y = 0; y <= n_levels_; ++y) {
      if (y > 0) marginal = y == n_levels_ && kind_ != kCount ? 0 : marginal - exp(log_p_[y - 1]);
      const bool varies = loading_ && marginal.tape;
      const Scalar threshold = varies ? normal_quantile(clamp(marginal, kFloor, 1 - kFloor)) * stretch : 0;
      for (int q = 0; q < states.n_nodes(); ++q) {
        above(k * states.n_nodes() + q, y) = varies ? normal_cdf(threshold + loading * states.nodes[q]) : marginal;
      }
    }
  }

  Kind kind_;
  int n_levels_, parent_, n_parent_levels_;
  Block location_, dispersion_, loading_, association_;
  Scalars log_p_, above_, table_;
};

}  // namespace phenomix::latent_class
