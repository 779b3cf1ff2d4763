#include "strengths.hpp"

#include <cstring>
#include <limits>
#include <numeric>

#include "vector/dispatch.hpp"
#include "vector/doubles.hpp"

namespace phenomix {

namespace {

constexpr double impossible = -std::numeric_limits<double>::infinity();

// The slope of log (x)_n in x, which is digamma(x + n) - digamma(x).
void rising_slopes(std::span<const double> xs, std::span<const double> ns, std::span<double> slopes) {
  const auto find = [&](std::size_t first, std::size_t size) {
    doubles::Vector x = doubles::Vector{} + 1, n = x;
    std::memcpy(&x, &xs[first], size * sizeof(double));
    std::memcpy(&n, &ns[first], size * sizeof(double));
    const doubles::Vector slope = doubles::log(1 + n / (x + 6)) + (digamma_shortfall(x) - digamma_shortfall(x + n));
    std::memcpy(&slopes[first], &slope, size * sizeof(double));
  };
  std::size_t first = 0;
  for (; first + doubles::kLanes <= xs.size(); first += doubles::kLanes) find(first, doubles::kLanes);
  if (first < xs.size()) find(first, xs.size() - first);
}

}  // namespace

double AugmentedDensity::operator()(std::span<const double> log_b, std::span<double> gradient) const {
  const double b = std::exp(log_b[0]);
  if (!in_range(b)) return impossible;
  gradient[0] = prior.slope(b) + b * (sum_log_q + rising.slope(b));
  return prior.log_density(log_b[0], b) + b * sum_log_q + rising(b);
}

CollapsedDensity::CollapsedDensity(const Records& records, const Priors& priors, const Activations& activations,
                                   const Table<std::int32_t>& patient_counts)
    : priors_(priors), active_(activations.n_columns()) {
  const int star = activations.n_columns();
  std::vector<Histogram> histograms(star + 1);
  std::vector<int> used(padded(star));
  for (int d = 0; d < records.n_patients(); ++d) {
    const int n_used = path_.find_positive(patient_counts[d], padded(star), used.data());
    for (const int p : std::span(used).first(n_used))
      histograms[governing(activations[d], p, star)].add(patient_counts[d][p]);
    lengths_.push_back(records[d].length);
    n_inactive_.push_back(star);
    for_each_active(activations[d], star, [&](int p) {
      active_[p].push_back(d);
      --n_inactive_[d];
    });
  }
  for (Histogram& histogram : histograms) risings_.emplace_back(std::move(histogram));
  active_sums_ = totals_ = slopes_ = lengths_;
}

void CollapsedDensity::hold(std::vector<double> strengths, int first_free) {
  strengths_ = std::move(strengths);
  first_free_ = first_free;
  sum_active();
}

void CollapsedDensity::sum_active() {
  std::ranges::fill(active_sums_, 0);
  for (std::size_t p = 0; p < active_.size(); ++p)
    for (const double b = strengths_[p]; const int d : active_[p]) active_sums_[d] += b;
}

bool CollapsedDensity::differentiate(std::span<const double> log_b, std::span<double> gradient) {
  const int star = static_cast<int>(active_.size());
  for (std::size_t i = 0; i < log_b.size(); ++i)
    if (!in_range(strengths_[first_free_ + i] = std::exp(log_b[i]))) return false;
  if (first_free_ < star) sum_active();
  for (std::size_t d = 0; d < totals_.size(); ++d) totals_[d] = active_sums_[d] + n_inactive_[d] * strengths_[star];
  vectorised(path_.name, [&] { rising_slopes(totals_, lengths_, slopes_); });

  for (std::size_t i = 0; i < log_b.size(); ++i) {
    const int p = first_free_ + static_cast<int>(i);
    const double b = strengths_[p];
    const double normalisers = p == star
                                   ? std::transform_reduce(slopes_.begin(), slopes_.end(), n_inactive_.begin(), 0.0)
                                   : std::transform_reduce(active_[p].begin(), active_[p].end(), 0.0, std::plus{},
                                                           [&](int d) { return slopes_[d]; });
    gradient[i] = prior(p).slope(b) + b * (risings_[p].slope(b) - normalisers);
  }
  return true;
}

double CollapsedDensity::operator()(std::span<const double> log_b, std::span<double> gradient) {
  if (!differentiate(log_b, gradient)) return impossible;
  double log_density = 0;
  for (std::size_t d = 0; d < totals_.size(); ++d) log_density -= log_rising(totals_[d], static_cast<int>(lengths_[d]));
  for (std::size_t i = 0; i < log_b.size(); ++i) {
    const int p = first_free_ + static_cast<int>(i);
    log_density += prior(p).log_density(log_b[i], strengths_[p]) + risings_[p](strengths_[p]);
  }
  return log_density;
}

}  // namespace phenomix
