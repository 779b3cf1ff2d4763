// Random streams named by what they are for, such as (seed, sweep, step, block of patients).
// No stream is shared between tasks, so results cannot depend on which thread ran what.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace phenomix {

// SplitMix64 (Steele, Lea and Flood 2014). The standard library's distributions differ between compilers.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(mix(seed)) {}

  // An independent stream for one part of this stream's work.
  Random child(std::uint64_t name) const { return Random(state_ ^ mix(name + golden)); }

  std::uint64_t bits() { return mix(state_ += golden); }

  // What `bits` would give after so many other calls, which lets a stream be read in any order.
  std::uint64_t bits_at(std::uint64_t place) const { return mix(state_ + (place + 1) * golden); }

  // Strictly between 0 and 1.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  // From 0 to below 1.
  float fraction() { return fraction_of(bits()); }
  static float fraction_of(std::uint64_t bits) {
    return static_cast<float>(static_cast<std::int32_t>(bits >> 40)) * 0x1p-24f;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(std::numbers::pi * uniform());
  }

  // The logarithm of a Gamma(shape, 1) draw (Marsaglia and Tsang 2000): the draw itself underflows at small shapes.
  double log_gamma(double shape) {
    const double boost = shape < 1 ? std::log(uniform()) / shape : 0;
    const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3, c = 1 / std::sqrt(9 * d);
    while (true) {
      const double x = normal(), root = 1 + c * x, v = root * root * root;
      if (v <= 0) continue;
      const double u = uniform();
      if (u < 1 - 0.0331 * x * x * x * x || std::log(u) < x * x / 2 + d * (1 - v + std::log(v)))
        return std::log(d * v) + boost;
    }
  }

  // The log-odds of a Beta(a, b) draw.
  double logit_beta(double a, double b) {
    const double first = log_gamma(a);
    return first - log_gamma(b);
  }

 private:
  static constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  std::uint64_t state_;
};

}  // namespace phenomix
