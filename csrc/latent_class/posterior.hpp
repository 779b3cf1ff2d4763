// The log posterior in unbounded coordinates u, one for each free parameter.
#pragma once

#include <memory>

#include "likelihood.hpp"

namespace phenomix::latent_class {

// y = offset + matrix x, for a matrix that is mostly zeros.
class Affine {
 public:
  Affine(std::span<const double> matrix, std::span<const double> offset)
      : offset_(offset.begin(), offset.end()), n_inputs_(matrix.size() / std::max<std::size_t>(offset.size(), 1)) {
    require(matrix.size() == n_inputs_ * offset.size(), "a matrix needs a row for each offset");
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      if (matrix[i] != 0) entries_.push_back({i / n_inputs_, i % n_inputs_, matrix[i]});
    }
  }

  std::size_t n_inputs() const { return n_inputs_; }
  std::size_t n_outputs() const { return offset_.size(); }

  std::vector<double> operator()(std::span<const double> x) const {
    std::vector<double> y = offset_;
    for (const Entry& entry : entries_) y[entry.row] += entry.value * x[entry.column];
    return y;
  }

  // Adds to the gradient in x what follows from the gradient in y.
  void reverse(std::span<const double> in_y, std::span<double> in_x) const {
    for (const Entry& entry : entries_) in_x[entry.column] += entry.value * in_y[entry.row];
  }

 private:
  struct Entry {
    std::size_t row, column;
    double value;
  };
  std::vector<double> offset_;
  std::size_t n_inputs_;
  std::vector<Entry> entries_;
};

// Every family of prior at once: log p(t) = rise t - precision (t - mean)^2 / 2 - total softplus(t) - rate exp(-t).
struct Density {
  double mean, precision, rise, total, rate;

  double operator()(double t, double& slope) const {
    const double normal_slope = precision * (mean - t), tail = rate == 0 ? 0 : rate * std::exp(-t);
    slope = rise + normal_slope + tail - (total == 0 ? 0 : total * expit(t));
    return rise * t + normal_slope * (t - mean) / 2 - tail - (total == 0 ? 0 : total * softplus(t));
  }
};

struct Prior {
  std::vector<double> low, high;  // Of each free parameter: both finite, or neither.
  Affine embedding;               // From the free parameters to all of them.
  Affine forms;                   // From the free parameters to the quantities that have densities.
  std::vector<Density> densities;
  std::vector<int> dirichlet;  // Log-odds against the first class, of shares that are uniform.
  bool on_prevalence;          // The first parameter stands for the log-odds of the cohort's prevalence.
  std::vector<int> rates;      // The log-odds of each indicator, in controls and in cases.
};

class Posterior {
 public:
  // `prior_weight` multiplies the log prior: 0 leaves the likelihood. `penalty_scale` is 0 for no penalty.
  Posterior(std::shared_ptr<Likelihood> likelihood, Prior prior, double prior_weight, double penalty_scale)
      : likelihood_(std::move(likelihood)),
        prior_(std::move(prior)),
        prior_weight_(prior_weight),
        penalty_scale_(penalty_scale) {
    const std::size_t n = likelihood_->n_parameters();
    require(size() > 0 && prior_.high.size() == size() && prior_.embedding.n_inputs() == size() &&
                prior_.embedding.n_outputs() == n && prior_.forms.n_inputs() == size() &&
                prior_.forms.n_outputs() == prior_.densities.size() && prior_.rates.size() % 2 == 0,
            "the prior does not match the likelihood");
    for (const auto& slots : {prior_.dirichlet, prior_.rates}) {
      for (int slot : slots) require(slot >= 0 && std::size_t(slot) < n, "no such parameter");
    }
    require(likelihood_->n_classes() == 2 || !(prior_.on_prevalence || penalty_scale > 0), "that needs two classes");
  }

  std::size_t size() const { return prior_.low.size(); }
  const Likelihood& likelihood() const { return *likelihood_; }

  // Too far out, it is not finite. The gradient is written unless it is empty.
  double operator()(std::span<const double> u, std::span<double> gradient) const {
    const std::vector<double> free = bounded(u);
    std::vector<double> theta = prior_.embedding(free), tangent = match_prevalence(theta), in_theta(theta.size());
    double value = likelihood_->evaluate(theta, gradient.empty() ? gradient : in_theta);
    if (penalty_scale_ > 0) value += label_switching_penalty(theta, in_theta);
    value += dirichlet(theta, in_theta);

    std::vector<double> in_free(size()), forms = prior_.forms(free);
    for (std::size_t i = 0; i < forms.size() && prior_weight_ > 0; ++i) {
      double slope;
      value += prior_weight_ * prior_.densities[i](forms[i], slope);
      forms[i] = prior_weight_ * slope;
    }
    if (prior_weight_ > 0) prior_.forms.reverse(forms, in_free);
    for (std::size_t i = tangent.size(); i-- > 0;) in_theta[i] = (i ? in_theta[i] : 0) + in_theta[0] * tangent[i];
    prior_.embedding.reverse(in_theta, in_free);

    for (std::size_t i = 0; i < size(); ++i) {
      if (!std::isfinite(prior_.low[i])) continue;
      const double share = expit(u[i]), stretch = (prior_.high[i] - prior_.low[i]) * share * (1 - share);
      if (prior_weight_ > 0) value += prior_weight_ * std::log(stretch);
      in_free[i] = in_free[i] * stretch + prior_weight_ * (1 - 2 * share);
    }
    if (!gradient.empty()) std::ranges::copy(in_free, gradient.begin());
    return value;
  }

  std::vector<double> theta(std::span<const double> u) const {
    std::vector<double> theta = prior_.embedding(bounded(u));
    match_prevalence(theta);
    return theta;
  }

  // From -1 to 1; positive where cases have more indicators than controls or, if there is none, are rarer.
  double contrast(std::span<const double> theta, std::span<double> gradient) const {
    if (prior_.rates.empty()) {
      std::vector<double> shares(likelihood_->n_classes());
      likelihood_->shares(theta, shares, gradient);
      for (double& slope : gradient) slope *= -2;
      return 1 - 2 * shares.back();
    }
    double sums[2] = {};
    for (std::size_t i = 0; i < prior_.rates.size(); ++i) sums[i % 2] += expit(theta[prior_.rates[i]]);
    const double total = sums[0] + sums[1], contrast = (sums[1] - sums[0]) / total;
    for (std::size_t i = 0; i < prior_.rates.size() && !gradient.empty(); ++i) {
      const double rate = expit(theta[prior_.rates[i]]);
      gradient[prior_.rates[i]] = ((i % 2 ? 1 : -1) - contrast) * rate * (1 - rate) / total;
    }
    return contrast;
  }

 private:
  std::vector<double> bounded(std::span<const double> u) const {
    std::vector<double> free(u.begin(), u.end());
    for (std::size_t i = 0; i < size(); ++i) {
      if (std::isfinite(prior_.low[i])) free[i] = prior_.low[i] + (prior_.high[i] - prior_.low[i]) * expit(u[i]);
    }
    return free;
  }

  // Replaces the first parameter by the intercept that gives that prevalence, and returns the intercept's gradient.
  std::vector<double> match_prevalence(std::vector<double>& theta) const {
    if (!prior_.on_prevalence) return {};
    const double wanted = std::clamp(theta[0], -25.0, 25.0);
    std::vector<double> shares(2), slopes(theta.size());
    double slope = 1;
    for (int step = 0; step < 50; ++step) {  // Newton's method: the log-odds are nearly linear in the intercept.
      likelihood_->shares(theta, shares, slopes);
      slope = slopes[0] / (shares[0] * shares[1]);
      const double miss = wanted - std::log(shares[1] / shares[0]);
      theta[0] += std::clamp(miss / slope, -3.0, 3.0);
      if (!(std::abs(miss) > 1e-7)) break;
    }
    for (std::size_t i = 1; i < slopes.size(); ++i) slopes[i] /= -slopes[0];
    slopes[0] = 1 / slope;
    return slopes;
  }

  // Keeps a sampler from drifting to where the classes have each other's names.
  double label_switching_penalty(std::span<const double> theta, std::span<double> gradient) const {
    if (!(contrast(theta, {}) < 0)) return 0;
    std::vector<double> slopes(theta.size());
    const double beyond = contrast(theta, slopes) / penalty_scale_;
    for (std::size_t i = 0; i < slopes.size(); ++i) gradient[i] -= beyond / penalty_scale_ * slopes[i];
    return -beyond * beyond / 2;
  }

  // In log-odds, the uniform density of the shares is their product.
  double dirichlet(std::span<const double> theta, std::span<double> gradient) const {
    const double n_classes = prior_.dirichlet.size() + 1.0;
    double log_total = 0, sum = 0;
    for (int slot : prior_.dirichlet) sum += theta[slot], log_total += softplus(theta[slot] - log_total);
    for (int slot : prior_.dirichlet)
      gradient[slot] += prior_weight_ * (1 - n_classes * std::exp(theta[slot] - log_total));
    return prior_weight_ * (sum - n_classes * log_total);
  }

  std::shared_ptr<Likelihood> likelihood_;
  Prior prior_;
  double prior_weight_, penalty_scale_;
};

}  // namespace phenomix::latent_class
