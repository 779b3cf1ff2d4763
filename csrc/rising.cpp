#include "rising.hpp"

#include <algorithm>
#include <utility>

namespace phenomix {

void Histogram::take(Histogram& other) {
  for (int n = 0; n < small_counts; ++n) n_cells[n] += std::exchange(other.n_cells[n], 0);
  large.insert(large.end(), other.large.begin(), other.large.end());
  other.large.clear();
}

RisingSum::RisingSum(Histogram histogram) {
  std::vector<int>& large = histogram.large;
  std::ranges::sort(large);  // So that the order in which threads met them leaves no trace in the sums.
  for (auto first = large.begin(); first != large.end();) {
    const auto last = std::upper_bound(first, large.end(), *first);
    large_.push_back({*first, static_cast<double>(last - first)});
    first = last;
  }
  n_above_.resize(small_counts);
  double above = static_cast<double>(large.size());
  for (int j = small_counts - 1; j >= 0; --j) {
    n_above_[j] = above;
    above += static_cast<double>(histogram.n_cells[j]);
  }
  std::erase(n_above_, 0);
}

double RisingSum::operator()(double b) const {
  double sum = 0;
  for (int j = 0; j < std::ssize(n_above_); ++j) sum += n_above_[j] * std::log(b + j);
  const double base = log_gamma(b + small_counts);
  for (const auto& [count, n_cells] : large_) sum += n_cells * (log_gamma(b + count) - base);
  return sum;
}

double RisingSum::slope(double b) const {
  double sum = 0;
  for (int j = 0; j < std::ssize(n_above_); ++j) sum += n_above_[j] / (b + j);
  const double base = digamma(b + small_counts);
  for (const auto& [count, n_cells] : large_) sum += n_cells * (digamma(b + count) - base);
  return sum;
}

double RisingSum::information() const { return slope(1); }

}  // namespace phenomix
