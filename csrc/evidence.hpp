// The log-odds of A_dp = 1 that one patient's Z gives, with Theta summed out (eq. 5, without C):
//   log (B_p)_{n_dp} - log (B*)_{n_dp} - [log (R_on)_{N_d} - log (R_off)_{N_d}],
// where R_on and R_off are her R_d with the phenotype active and inactive.
#pragma once

#include "model.hpp"
#include "rising.hpp"

namespace phenomix {

class ActivationEvidence {
 public:
  explicit ActivationEvidence(const std::vector<double>& strengths)
      : strengths_(strengths), risings_(strengths.begin(), strengths.end()) {}

  // For each patient.
  void start(const std::uint8_t* activations, int length) {
    length_ = length;
    set_total(dirichlet_total(activations, strengths_));
  }

  // When one of her activations changes.
  void flip(int p, bool was_active) { set_total(was_active ? without(p) : with(p)); }

  double operator()(int p, bool active, int count) const {
    const double change = log_rising(active ? without(p) : with(p), length_) - log_rising_;
    return from_count(p, count) + (active ? change : -change);
  }

  // Whether bounds alone show that the evidence is on the same side of `needed` as the activation is now. They settle
  // most draws without a Gamma function. The bracket above is the integral from R_off to R_on of
  // digamma(x + N) - digamma(x), which exceeds the convex log(1 + N / x) by at most 1 / x.
  bool surely_stays(int p, bool active, int count, double needed) const {
    const double gap = this->gap(p), margin = from_count(p, count) - needed;
    if (gap < 0) return false;
    if (active) return (margin - gap * slope_) * without(p) > gap * (gap + 1);
    return margin < gap * std::max(slope_ - curvature_ * gap / 2, 0.0);
  }

 private:
  void set_total(double total) {
    total_ = total;
    log_rising_ = log_rising(total, length_);
    slope_ = std::log(1 + length_ / total);
    curvature_ = length_ / (total * (total + length_));
  }

  double gap(int p) const { return strengths_[p] - strengths_.back(); }
  double with(int p) const { return std::max(total_ + gap(p), strengths_[p]); }
  double without(int p) const { return std::max(total_ - gap(p), strengths_.back()); }
  double from_count(int p, int count) const { return risings_[p](count) - risings_.back()(count); }

  const std::vector<double>& strengths_;
  std::vector<LogRising> risings_;
  int length_ = 0;
  double total_ = 0, log_rising_ = 0;  // R_d and log (R_d)_{N_d}
  double slope_ = 0, curvature_ = 0;   // log(1 + N / x) at R_d, and how fast it falls there.
};

}  // namespace phenomix
