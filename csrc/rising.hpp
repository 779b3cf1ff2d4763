// Rising factorials (b)_n = b (b + 1) ... (b + n - 1), in which a strength b meets the counts n_dp.
// Most counts are small, and those need no Gamma function.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "special.hpp"

namespace phenomix {

inline constexpr int small_counts = 32;

// log (b)_n for one b.
class LogRising {
 public:
  LogRising(double b) : b_(b) {
    for (int n = 1; n < small_counts; ++n) table_[n] = table_[n - 1] + std::log(b + (n - 1));
  }

  double operator()(int n) const { return n < small_counts ? table_[n] : log_rising(b_, n); }

 private:
  double b_;
  std::array<double, small_counts> table_{};
};

// How many of the cells (d, p) that one strength governs hold each count.
struct Histogram {
  std::array<std::int64_t, small_counts> n_cells{};
  std::vector<int> large;

  void add(int count) {
    if (count < small_counts) [[likely]]
      ++n_cells[count];
    else
      large.push_back(count);
  }

  // Adds the other's cells, and empties it.
  void take(Histogram& other);
};

// The sum of log (b)_n over a histogram's cells, as a function of b.
class RisingSum {
 public:
  explicit RisingSum(Histogram histogram);

  double operator()(double b) const;
  double slope(double b) const;

  // Roughly the curvature of the sum in log b, whatever b is.
  double information() const;

 private:
  struct Bin {
    int count;
    double n_cells;
  };
  std::vector<double> n_above_;  // For each small j, how many cells have a count above it, and so the factor b + j.
  std::vector<Bin> large_;       // These have the factors from b + small_counts on, too.
};

}  // namespace phenomix
