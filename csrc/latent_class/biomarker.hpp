// A continuous column. Within a class it has a normal score z (normal_score.hpp), which may depend on the random
// effect u and on the columns that it is paired with, its parents:
//   e = stretch z - loading u - sum of association * parent   is standard normal,
// where stretch^2 = 1 + loading^2 + sum of association^2 over the measured biomarkers among the parents keeps z's
// variance near 1. A parent is a biomarker's z, or a discrete column's level. A censored value has the mass beyond it.
#pragma once

#include "normal_score.hpp"

namespace phenomix::latent_class {

class Biomarker {
 public:
  struct Parent {
    int biomarker;               // Its place among the biomarkers, or -1.
    std::vector<Column> levels;  // If it is discrete.
  };

  // `sides` is empty, or for each patient -1 if the truth is below the value, 1 if above, and otherwise 0.
  Biomarker(const Part& part, std::span<const double> outcomes, std::span<const double> sides,
            std::vector<Parent> parents, const States& states)
      : covariates_(part.covariates),
        direction_(part.direction),
        origin_(part.origin),
        parents_(std::move(parents)),
        mean_(part, "mean", states.n_classes),
        log_sd_(part, "log_sd", states.n_classes),
        power_(part, "power", states.n_classes, true),
        skew_(part, "skew", states.n_classes, true),
        log_tail_(part, "log_tail", skew_ ? states.n_classes : 0),
        loading_(part, "loading", states.n_classes, true),
        association_(part, "association", states.n_classes * parents_.size()),
        effects_(part, "effects", covariates_.size()),
        seen_(tiled_presence(outcomes)),
        censored_(seen_.size()),
        measured_(seen_.size()),
        classes_(states.n_classes) {
    require(
        direction_ == 0 || (std::abs(direction_) == 1 && states.n_classes == 2 && !power_ && !skew_ && !dependent()),
        "a direction is -1 or 1, for an independent normal biomarker of two classes");
    y_ = !power_ ? tiled(outcomes) : tiled(outcomes, [&](double y) {
      require(!(y <= origin_) && origin_ < 0, "the origin must be below zero and every value");
      return std::log((std::isnan(y) ? 0 : y) - origin_);
    });
    for (std::size_t row = 0; row < outcomes.size(); ++row) {
      if (std::isnan(outcomes[row])) continue;
      measured_[row / kRows] = true;
      if (!sides.empty() && sides[row] != 0)
        censored_[row / kRows].push_back({int(row % kRows), sides[row] < 0 ? 1. : -1.});
    }
  }

  void prepare(std::span<const Scalar> theta) {
    read(theta, mean_, log_sd_, power_, skew_, log_tail_, loading_, association_, effects_);
    for (std::size_t k = 0; k < classes_.size(); ++k) {
      Class& of = classes_[k];
      of.median = k ? mean_[0] + mean_[k] : mean_[0];
      of.inverse_sd = exp(0 - log_sd_[k]);
      of.log_constant = -std::log(2 * std::numbers::pi) / 2 - log_sd_[k];
      if (power_) of.box_cox.prepare(of.median - origin_, power_[k]);
      if (skew_) of.log_constant = of.log_constant + of.sinh_arcsinh.prepare(skew_[k], log_tail_[k]);
    }
  }

  // `all` are the model's biomarkers, of which this one's parents have been added already.
  void add(const Tile& tile, const States& states, const std::vector<Biomarker>& all, Evidence& evidence) {
    if (!measured_[tile.index]) return;
    tile.each([&](int i) { exact_[i] = seen_[tile.index][i]; });
    for (const Censored& cell : censored_[tile.index]) exact_.add(cell.row, -1);
    tile.fill(predictor_, 0);
    tile.predict(covariates_, effects_.values(), predictor_);
    for (int k = 0; k < states.n_classes; ++k) {
      Column log_jacobian;
      score(tile, classes_[k], log_jacobian);
      if (dependent()) condition(tile, k, all, log_jacobian);
      const Column& centred = dependent() ? classes_[k].centred : classes_[k].z;
      for (int q = 0; q < states.n_nodes(); ++q) {
        const double random_effect = loading_[k].value * states.nodes[q];
        Column& log = evidence.log[k * states.n_nodes() + q];
        if (direction_ == 0) {
          tile.each([&](int i) {
            const Vector residual = centred[i] - random_effect;
            log[i] += exact_[i] * (log_jacobian[i] - residual * residual * 0.5);
          });
        }
        each_censored(tile, centred, random_effect,
                      [&](const Censored& cell, const Tail& tail) { log.add(cell.row, tail.log); });
      }
    }
    if (direction_ != 0) add_monotone(tile, states, evidence);
  }

  // In the reverse order of `add`, since children add to the derivative in their parents' z.
  void differentiate(const Tile& tile, const States& states, std::vector<Biomarker>& all, const Masses& masses,
                     Tape& tape) {
    if (!measured_[tile.index]) return;
    Column in_predictor;
    tile.fill(in_predictor, 0);
    for (int k = 0; k < states.n_classes; ++k) {
      Class& of = classes_[k];
      const Column& centred = dependent() ? of.centred : of.z;
      Column slope, exact_mass;  // The derivatives in e and in the log Jacobian.
      tile.fill(slope, 0), tile.fill(exact_mass, 0);
      for (int q = 0; q < states.n_nodes(); ++q) {
        const double random_effect = loading_[k].value * states.nodes[q];
        const Column& mass = masses[k * states.n_nodes() + q];
        double total = tile.add_up([&](int i) {
          const Vector exact = mass[i] * exact_[i], term = exact * (random_effect - centred[i]);
          exact_mass[i] += exact, slope[i] += term;
          return term;
        });
        each_censored(tile, centred, random_effect, [&](const Censored& cell, const Tail& tail) {
          const double term = mass.get(cell.row) * cell.sign * tail.slope;
          slope.add(cell.row, term), total += term;
        });
        tape.adjoint(loading_[k]) -= total * states.nodes[q];
      }
      if (dependent()) reverse_condition(tile, k, all, slope, exact_mass, tape);
      tile.each([&](int i) { slope[i] += of.from_children[i]; });
      reverse_score(tile, of, slope, exact_mass, tape);
      tile.each([&](int i) { in_predictor[i] -= slope[i]; });
    }
    tile.project(covariates_, effects_.values(), in_predictor, tape);
  }

 private:
  struct Class {
    Scalar median, inverse_sd, log_constant;
    Column residual, z, from_children, stretch, centred;
    BoxCox box_cox;
    SinhArcsinh sinh_arcsinh;
  };
  struct Censored {
    int row;
    double sign;  // The probability is Phi(sign e).
  };
  struct Tail {
    double log, slope;  // log Phi(x) and its derivative.

    explicit Tail(double x) {
      if (x > -30) {
        const double mass = normal_cdf(x);
        log = std::log(mass), slope = normal_density(x) / mass;
      } else {  // Mills's ratio.
        slope = -x - 1 / x, log = -x * x / 2 - std::log(slope * std::sqrt(2 * std::numbers::pi));
      }
    }
  };

  bool dependent() const { return loading_ || !parents_.empty(); }

  void score(const Tile& tile, Class& of, Column& log_jacobian) const {
    const Column& y = y_[tile.index];
    tile.fill(log_jacobian, of.log_constant.value), tile.fill(of.from_children, 0);
    if (power_) {
      of.box_cox.apply(tile, y, of.residual, log_jacobian);
    } else {
      tile.each([&, median = of.median.value](int i) { of.residual[i] = y[i] - median; });
    }
    tile.each(
        [&, inverse_sd = of.inverse_sd.value](int i) { of.z[i] = (of.residual[i] -= predictor_[i]) * inverse_sd; });
    if (skew_) of.sinh_arcsinh.apply(tile, of.z, log_jacobian);
  }

  // Turns `slope` from the derivative in z into that in the residual.
  void reverse_score(const Tile& tile, const Class& of, Column& slope, const Column& mass, Tape& tape) const {
    if (skew_) of.sinh_arcsinh.reverse(tile, of.z, slope, mass, tape);
    tape.adjoint(of.log_constant) += tile.add_up([&](int i) { return mass[i]; });
    tape.adjoint(of.inverse_sd) += tile.add_up([&](int i) { return slope[i] * of.residual[i]; });
    const double total = tile.add_up([&, inverse_sd = of.inverse_sd.value](int i) { return slope[i] *= inverse_sd; });
    if (power_) return of.box_cox.reverse(tile, slope, mass, tape);
    tape.adjoint(of.median) -= total;
  }

  // Visits each parent that this tile has: its association in class k, and its component if it is a biomarker.
  void each_parent(const Tile& tile, int k, auto& all, auto visit) const {
    for (std::size_t p = 0; p < parents_.size(); ++p) {
      auto* other = parents_[p].biomarker < 0 ? nullptr : &all[parents_[p].biomarker];
      if (other && !other->measured_[tile.index]) continue;
      const Column& value = other ? other->classes_[k].z : parents_[p].levels[tile.index];
      visit(association_[k * parents_.size() + p], value, other);
    }
  }

  void condition(const Tile& tile, int k, const std::vector<Biomarker>& all, Column& log_jacobian) {
    Class& of = classes_[k];
    tile.fill(of.stretch, 1 + loading_[k].value * loading_[k].value), tile.fill(of.centred, 0);
    each_parent(tile, k, all, [&](const Scalar& association, const Column& value, const Biomarker* other) {
      tile.each([&](int i) {
        const Vector effect = association.value * (other ? other->seen_[tile.index][i] : Vector{} + 1);
        of.centred[i] -= effect * value[i];
        if (other) of.stretch[i] += effect * effect;
      });
    });
    tile.each([&](int i) {
      of.stretch[i] = sqrt(of.stretch[i]);
      of.centred[i] += of.stretch[i] * of.z[i];
      log_jacobian[i] += log(of.stretch[i]);
    });
  }

  // Turns `slope` from the derivative in e into that in z.
  void reverse_condition(const Tile& tile, int k, std::vector<Biomarker>& all, Column& slope, const Column& mass,
                         Tape& tape) const {
    const Class& of = classes_[k];
    Column in_square;  // Twice the derivative in stretch^2.
    tape.adjoint(loading_[k]) += loading_[k].value * tile.add_up([&](int i) {
      const Vector inverse = 1 / of.stretch[i];
      return in_square[i] = (slope[i] * of.z[i] + mass[i] * inverse) * inverse;
    });
    each_parent(tile, k, all, [&](const Scalar& association, const Column& value, Biomarker* other) {
      tape.adjoint(association) += tile.add_up([&](int i) {
        if (!other) return -slope[i] * value[i];
        const Vector seen = other->seen_[tile.index][i];
        other->classes_[k].from_children[i] -= seen * slope[i] * association.value;
        return seen * (in_square[i] * association.value - slope[i] * value[i]);
      });
    });
    tile.each([&](int i) { slope[i] *= of.stretch[i]; });
  }

  // Neighbours mostly share a limit, and then share the work.
  void each_censored(const Tile& tile, const Column& centred, double random_effect, auto visit) const {
    if (censored_[tile.index].empty()) return;
    double last = 0;
    Tail tail(last);
    for (const Censored& cell : censored_[tile.index]) {
      if (const double x = cell.sign * (centred.get(cell.row) - random_effect); x != last) tail = Tail(last = x);
      visit(cell, tail);
    }
  }

  // With two SDs the log likelihood ratio is a parabola. It is held level beyond its vertex, and at or below zero on
  // the healthy side of the control mean.
  void add_monotone(const Tile& tile, const States& states, Evidence& evidence) const {
    const double control = std::exp(-2 * log_sd_[0].value), cases = std::exp(-2 * log_sd_[1].value);  // Precisions.
    const double shift = std::max(direction_ * mean_[1].value, 0.0), bend = control - cases;
    const double vertex = bend == 0 ? HUGE_VAL : -shift * cases / bend, constant = log_sd_[0].value - log_sd_[1].value;
    tile.each([&](int i) {
      const Vector excess = classes_[0].residual[i] * double(direction_);
      const Vector t = bend > 0 ? max(excess, vertex) : min(excess, vertex);
      const Vector ratio = (t * t * control - (t - shift) * (t - shift) * cases) / 2 + constant;
      for (int q = 0; q < states.n_nodes(); ++q) {
        evidence.log[states.n_nodes() + q][i] += exact_[i] * if_negative(excess, min(ratio, 0), ratio);
      }
    });
  }

  std::vector<int> covariates_;
  int direction_;
  double origin_;
  std::vector<Parent> parents_;
  Block mean_, log_sd_, power_, skew_, log_tail_, loading_, association_, effects_;  // Later means are shifts.
  std::vector<Column> y_, seen_;  // With a power, y_ holds log(y - origin).
  std::vector<std::vector<Censored>> censored_;
  std::vector<char> measured_;
  std::vector<Class> classes_;
  Column exact_, predictor_;
};

}  // namespace phenomix::latent_class
