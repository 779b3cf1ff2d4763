// The posterior in coordinates z where it is nearly a standard normal: u = mode + h(centre + z spread) axes.
// On each axis h is a monotone quadratic B-spline. reparameterisation.py chooses all of these.
#pragma once

#include <numeric>

#include "posterior.hpp"

namespace phenomix::latent_class {

class Reparameterised {
 public:
  // `pieces` is axes by knots by the spline's level, slope and curvature there. The knots are centred on zero.
  Reparameterised(Posterior posterior, std::vector<double> mode, std::vector<double> axes, std::vector<double> pieces,
                  double spacing, std::vector<double> centre, std::vector<double> spread)
      : posterior_(std::move(posterior)),
        mode_(std::move(mode)),
        axes_(std::move(axes)),
        pieces_(std::move(pieces)),
        centre_(std::move(centre)),
        spread_(std::move(spread)),
        spacing_(spacing),
        n_knots_(pieces_.size() / size() / 3) {
    require(mode_.size() == size() && centre_.size() == size() && axes_.size() == size() * size() &&
                spread_.size() == axes_.size() && n_knots_ % 2 == 1 && pieces_.size() == 3 * n_knots_ * size(),
            "the reparameterisation does not match the posterior");
  }

  std::size_t size() const { return posterior_.size(); }
  const Likelihood& likelihood() const { return posterior_.likelihood(); }

  // As `Posterior`, but for a constant: the volume of the linear maps.
  double operator()(std::span<const double> z, std::span<double> gradient) const {
    const Mapped mapped = map(z);
    std::vector<double> in_u(gradient.size()), in_x(size());
    double value = posterior_(mapped.u, in_u);
    for (double slope : mapped.slope) value += std::log(slope);
    if (gradient.empty()) return value;
    for (std::size_t i = 0; i < size(); ++i) {
      in_x[i] = (dot_row(axes_, i, in_u) * mapped.slope[i] + mapped.curvature[i] / mapped.slope[i]) / spacing_;
    }
    for (std::size_t i = 0; i < size(); ++i) gradient[i] = dot_row(spread_, i, in_x);
    return value;
  }

  std::vector<double> coordinates(std::span<const double> z) const { return map(z).u; }

 private:
  struct Mapped {
    std::vector<double> u, slope, curvature;  // The spline's derivatives are per step between knots.
  };

  Mapped map(std::span<const double> z) const {
    Mapped mapped{mode_, std::vector<double>(size()), std::vector<double>(size())};
    std::vector<double> x = centre_;
    for (std::size_t i = 0; i < size(); ++i) add_row(spread_, i, z[i], x);
    const double reach = n_knots_ / 2;
    for (std::size_t i = 0; i < size(); ++i) {
      const double place = x[i] / spacing_, nearest = std::fmin(std::fmax(std::rint(place), -reach), reach);
      const double *piece = &pieces_[3 * (i * n_knots_ + std::size_t(nearest + reach))], rest = place - nearest;
      mapped.slope[i] = piece[1] + piece[2] * rest, mapped.curvature[i] = piece[2];
      add_row(axes_, i, piece[0] + rest * (piece[1] + piece[2] * rest / 2), mapped.u);
    }
    return mapped;
  }

  void add_row(const std::vector<double>& matrix, std::size_t row, double factor, std::vector<double>& to) const {
    for (std::size_t j = 0; j < to.size(); ++j) to[j] += factor * matrix[row * size() + j];
  }

  double dot_row(const std::vector<double>& matrix, std::size_t row, const std::vector<double>& x) const {
    return std::transform_reduce(x.begin(), x.end(), &matrix[row * size()], 0.0);
  }

  Posterior posterior_;
  std::vector<double> mode_, axes_, pieces_, centre_, spread_;
  double spacing_;
  std::size_t n_knots_;
};

}  // namespace phenomix::latent_class
