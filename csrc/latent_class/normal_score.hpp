// A biomarker's value as a standard normal score z within one class, through up to three monotone steps:
//   t = M ((y / M)^power - 1) / power       Box and Cox (1964), about the class's median M as in Cole and Green (1992)
//   r = (t - x.b) / sd                      without a power, t = y - M
//   z = 3 sinh(tail asinh(a + c r) - skew)  Jones and Pewsey (2009), with a and c such that z = r near the median
// Each step has a reverse, which turns the derivative in its result into those in its input and its parameters.
#pragma once

#include "tile.hpp"

namespace phenomix::latent_class {

class BoxCox {
 public:
  void prepare(const Scalar& median, const Scalar& power) {
    median_ = median, power_ = power, log_median_ = log(median);
  }

  void apply(const Tile& tile, const Column& log_y, Column& t, Column& log_jacobian) {
    const double power = power_.value, median = median_.value, log_median = log_median_.value;
    tile.each([&](int i) {
      const Vector log_ratio = log_y[i] - log_median, x = clamp(power * log_ratio, 200);
      log_ratio_[i] = log_ratio, grown_[i] = exp(x);
      relative_[i] =
          near_zero() ? log_ratio * (1 + x * (1. / 2 + x * (1. / 6 + x / 24))) : (grown_[i] - 1) * (1 / power);
      t[i] = median * relative_[i];
      log_jacobian[i] += x - log_ratio;
    });
  }

  // `slope` is the derivative in t, and `mass` that in the log Jacobian.
  void reverse(const Tile& tile, const Column& slope, const Column& mass, Tape& tape) const {
    const double power = power_.value, median = median_.value, per_mass = (1 - power) / median;
    tape.adjoint(median_) +=
        tile.add_up([&](int i) { return slope[i] * (relative_[i] - grown_[i]) + mass[i] * per_mass; });
    tape.adjoint(power_) += tile.add_up([&](int i) {
      const Vector log_ratio = log_ratio_[i], x = power * log_ratio;
      const Vector rate = near_zero() ? log_ratio * log_ratio * (1. / 2 + x * (1. / 3 + x / 8))
                                      : (log_ratio * grown_[i] - relative_[i]) * (1 / power);
      return slope[i] * median * rate + mass[i] * log_ratio;
    });
  }

 private:
  bool near_zero() const { return std::abs(power_.value) < 1e-3; }  // Then a series avoids 0 / 0.

  Scalar median_, log_median_, power_;
  Column log_ratio_, grown_, relative_;
};

class SinhArcsinh {
 public:
  // Returns the constant part of the log Jacobian.
  Scalar prepare(const Scalar& skew, const Scalar& log_tail) {
    skew_ = skew, tail_ = exp(log_tail);
    const Scalar up = exp(skew / tail_), down = 1 / up, cosh = (up + down) / 2;
    offset_ = (up - down) / 2, stretch_ = cosh / (tail_ * kWidth);
    return log(cosh);
  }

  // Turns r into z in place.
  void apply(const Tile& tile, Column& z, Column& log_jacobian) {
    tile.each([&, offset = offset_.value, stretch = stretch_.value](int i) {
      r_[i] = z[i];
      const Vector a = offset + stretch * z[i], root = sqrt(1 + a * a), size = log(abs(a) + root);
      asinh_[i] = if_negative(a, -size, size), inverse_root_[i] = 1 / root;
    });
    tile.each([&, tail = tail_.value, skew = skew_.value](int i) {
      const Vector up = exp(clamp(tail * asinh_[i] - skew, 200)), down = 1 / up;
      z[i] = (up - down) * (kWidth / 2), cosh_[i] = (up + down) * 0.5;
    });
    tile.each([&](int i) { log_jacobian[i] += log(cosh_[i] * inverse_root_[i]); });
  }

  // Turns `slope` from the derivative in z into that in r.
  void reverse(const Tile& tile, const Column& z, Column& slope, const Column& mass, Tape& tape) const {
    Vector in_skew{}, in_tail{}, in_offset{}, in_stretch{};
    tile.each([&, offset = offset_.value, stretch = stretch_.value, tail = tail_.value](int i) {
      const Vector inner = slope[i] * cosh_[i] * kWidth + mass[i] * z[i] / (cosh_[i] * kWidth),
                   a = offset + stretch * r_[i];
      const Vector in_a = (inner * tail - mass[i] * a * inverse_root_[i]) * inverse_root_[i];
      in_skew -= inner, in_tail += inner * asinh_[i], in_offset += in_a, in_stretch += in_a * r_[i];
      slope[i] = in_a * stretch;
    });
    tape.adjoint(skew_) += sum(in_skew), tape.adjoint(tail_) += sum(in_tail);
    tape.adjoint(offset_) += sum(in_offset), tape.adjoint(stretch_) += sum(in_stretch);
  }

 private:
  // The bend spreads over this many SDs, where Jones and Pewsey have 1. Of 1, 2, 3 and 5, it comes closest to t, gamma
  // and log-normal distributions together: five times closer to a t with 4 degrees of freedom, in Kullback-Leibler
  // terms.
  static constexpr double kWidth = 3;

  Scalar skew_, tail_, offset_, stretch_;
  Column r_, asinh_, inverse_root_, cosh_;
};

}  // namespace phenomix::latent_class
