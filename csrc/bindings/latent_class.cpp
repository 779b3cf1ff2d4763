#include <pybind11/stl.h>

#include <tuple>

#include "arrays.hpp"
#include "hmc.hpp"
#include "latent_class/bfgs.hpp"
#include "latent_class/reparameterised.hpp"

namespace phenomix::bindings {
namespace {

using namespace latent_class;
using namespace py::literals;
using Numbers = Array<double>;
using Input = std::span<const double>;
using Output = std::span<double>;

// Taking the GIL back may mean a wait, so Ctrl-C is looked for only after some hundredths of a second's work.
constexpr std::size_t kWorkBetweenChecks = 100'000'000;  // In rows times parameters times states.
constexpr std::size_t kRowsOfOverhead = 128;             // A call's fixed cost, as so many more rows.

class Interruptible {
 public:
  explicit Interruptible(const Likelihood& of) : period_(1 + kWorkBetweenChecks / work_of_call(of)) {}

  void operator()() {
    if (++n_calls_ % period_ == 0) check_signals();
  }

 private:
  static std::size_t work_of_call(const Likelihood& of) {
    return (of.n_rows() + kRowsOfOverhead) * (of.n_parameters() + 1) * of.n_states();
  }

  std::size_t period_, n_calls_ = 0;
};

auto interruptible(const auto& density) {
  return [&density, poll = Interruptible(density.likelihood())](Input x, Output gradient) mutable {
    poll();
    return density(x, gradient);
  };
}

// Calls `work` on each row of `points`, with a row of `width` results to fill. Returns its values and those rows.
std::pair<Numbers, Numbers> each_point(const Likelihood& of, const Numbers& points, std::size_t size, std::size_t width,
                                       auto work) {
  require(points.ndim() == 2 && std::size_t(points.shape(1)) == size, "points must be draws by parameters");
  const std::size_t n = points.shape(0);
  Numbers values(n), rows({n, width});
  const Input all = view(points);
  const Output value(values.mutable_data(), n), results(rows.mutable_data(), n * width);
  {
    const py::gil_scoped_release unlocked;
    std::ranges::fill(results, 0);
    Interruptible poll(of);
    for (std::size_t i = 0; i < n; ++i) {
      value[i] = work(all.subspan(i * size, size), results.subspan(i * width, width));
      poll();
    }
  }
  return {values, rows};
}

// The same for `work` that only fills its row.
Numbers rows_of_points(const Likelihood& of, const Numbers& points, std::size_t size, std::size_t width, auto work) {
  const auto fill = [&](Input point, Output row) {
    work(point, row);
    return 0.0;
  };
  return each_point(of, points, size, width, fill).second;
}

auto evaluate(const auto& density, const Numbers& points, bool differentiate) {
  const std::size_t width = differentiate ? density.size() : 0;
  return each_point(density.likelihood(), points, density.size(), width, std::cref(density));
}

Numbers probability(Likelihood& model, const Numbers& thetas) {
  require(thetas.ndim() > 0 && thetas.shape(0) > 0, "a probability needs at least one draw");
  std::vector<double> total(model.n_classes() * model.n_rows());
  each_point(model, thetas, model.n_parameters(), 0,
             [&](Input theta, Output none) { return model.evaluate(theta, none, {.classes = total}); });
  for (double& value : total) value /= double(thetas.shape(0));
  return to_array(total).reshape({model.n_classes(), -1});
}

void bind_likelihood(py::module_& module) {
  using Blocks = std::map<std::string, std::vector<int>>;
  py::class_<Part>(module, "LatentClassPart")
      .def(py::init<std::string, int, Blocks, std::vector<int>, std::vector<int>, int, double>(), "kind"_a,
           "n_levels"_a = 2, "blocks"_a = Blocks(), "covariates"_a = py::list(), "parents"_a = py::list(),
           "direction"_a = 0, "origin"_a = 0.0);

  py::class_<Likelihood, std::shared_ptr<Likelihood>>(module, "LatentClassLikelihood")
      .def(py::init([](const Numbers& covariates, const Numbers& outcomes, const Numbers& weights,
                       const std::map<int, Numbers>& censoring, int n_classes, const Numbers& nodes,
                       const Numbers& node_weights, const Part& membership, double half_width,
                       const std::vector<Part>& parts, std::size_t n_parameters, bool pack) {
             require(covariates.ndim() == 2 && outcomes.ndim() == 2 && weights.ndim() == 1 &&
                         covariates.shape(1) == weights.size() && outcomes.shape(1) == weights.size(),
                     "covariates and outcomes must be columns by patients, and weights a vector");
             Data data{view(covariates), view(outcomes), view(weights), {}};
             for (const auto& [part, sides] : censoring) data.censoring[part] = view(sides);
             const States states{n_classes, to_vector(nodes), to_vector(node_weights)};
             const py::gil_scoped_release unlocked;
             return std::make_shared<Likelihood>(data, states, membership, half_width, parts, n_parameters, pack);
           }),
           "covariates"_a, "outcomes"_a, "weights"_a, "censoring"_a, "n_classes"_a, "nodes"_a, "node_weights"_a,
           "membership"_a, "half_width"_a, "parts"_a, "n_parameters"_a, "pack"_a = true)
      .def(
          "__call__",
          [](Likelihood& model, const Numbers& thetas, bool differentiate) {
            return each_point(model, thetas, model.n_parameters(), differentiate ? model.n_parameters() : 0,
                              [&](Input theta, Output gradient) { return model.evaluate(theta, gradient); });
          },
          "thetas"_a, "differentiate"_a = false, "The log-likelihood of each draw, and its gradient.")
      .def(
          "pointwise",
          [](Likelihood& model, const Numbers& thetas) {
            const auto work = [&](Input theta, Output rows) { model.evaluate(theta, {}, {.log_likelihood = rows}); };
            return rows_of_points(model, thetas, model.n_parameters(), model.n_rows(), work);
          },
          "thetas"_a, "The log-likelihood of one patient of each row: draws by rows.")
      .def(
          "shares",
          [](Likelihood& model, const Numbers& thetas) {
            const auto work = [&](Input theta, Output shares) { model.shares(theta, shares, {}); };
            return rows_of_points(model, thetas, model.n_parameters(), model.n_classes(), work);
          },
          "thetas"_a, "Each class's share of the cohort, as expected from covariates alone: draws by classes.")
      .def("probability", &probability, "thetas"_a, "Each class's probability for each row, averaged over the draws.");
}

using Known = std::vector<std::tuple<Numbers, Numbers, double>>;

py::tuple optimise(const Posterior& posterior, const Numbers& u, const Numbers& covariance, const Known& given,
                   double tolerance, int max_steps) {
  const auto optimum = [&](const Numbers& point, const Numbers& spread, double value) {
    require(view(point).size() == posterior.size() && spread.size() == point.size() * point.size(),
            "a point and its covariance must match the posterior");
    return Optimum{to_vector(point), to_vector(spread), value};
  };
  std::vector<Optimum> known;
  for (const auto& [point, spread, value] : given) known.push_back(optimum(point, spread, value));
  Optimum at = optimum(u, covariance, NAN);
  {
    const py::gil_scoped_release unlocked;
    at = maximise(interruptible(posterior), std::move(at), known, tolerance, max_steps);
  }
  return py::make_tuple(to_array(at.u), to_array(at.covariance).reshape({u.size(), u.size()}), at.value, at.gain,
                        at.known);
}

void bind_posterior(py::module_& module) {
  py::class_<Posterior>(module, "LatentClassPosterior")
      .def(py::init([](std::shared_ptr<Likelihood> likelihood, const Numbers& low, const Numbers& high,
                       const Numbers& embedding, const Numbers& origin, const Numbers& forms, const Numbers& offsets,
                       const Numbers& fields, std::vector<int> dirichlet, bool on_prevalence, std::vector<int> rates,
                       double prior_weight, double penalty_scale) {
             require(likelihood && fields.ndim() == 2 && fields.shape(1) == 5, "a density has five fields");
             std::vector<Density> densities;
             for (const double* f = fields.data(); f < fields.data() + fields.size(); f += 5) {
               densities.push_back({f[0], f[1], f[2], f[3], f[4]});
             }
             Prior prior{to_vector(low),
                         to_vector(high),
                         {view(embedding), view(origin)},
                         {view(forms), view(offsets)},
                         densities,
                         dirichlet,
                         on_prevalence,
                         rates};
             return Posterior(likelihood, std::move(prior), prior_weight, penalty_scale);
           }),
           "likelihood"_a, "low"_a, "high"_a, "embedding"_a, "origin"_a, "forms"_a, "offsets"_a, "densities"_a,
           "dirichlet"_a, "on_prevalence"_a, "rates"_a, "prior_weight"_a, "penalty_scale"_a)
      .def("__call__", &evaluate<Posterior>, "u"_a, "differentiate"_a = false)
      .def("theta",
           [](const Posterior& posterior, const Numbers& points) {
             const auto work = [&](Input u, Output theta) { std::ranges::copy(posterior.theta(u), theta.begin()); };
             const Likelihood& of = posterior.likelihood();
             return rows_of_points(of, points, posterior.size(), of.n_parameters(), work);
           })
      .def("contrast",
           [](const Posterior& posterior, const Numbers& thetas) {
             const auto work = [&](Input theta, Output none) { return posterior.contrast(theta, none); };
             return each_point(posterior.likelihood(), thetas, posterior.likelihood().n_parameters(), 0, work).first;
           })
      .def(
          "optimise", &optimise, "u"_a, "covariance"_a, "known"_a, "tolerance"_a, "max_steps"_a,
          "BFGS. Returns the point, covariance, value, remaining gain, and the place of the known mode reached or -1.");
}

void bind_reparameterised(py::module_& module) {
  py::class_<Reparameterised>(module, "LatentClassReparameterised")
      .def(py::init([](const Posterior& posterior, const Numbers& mode, const Numbers& axes, const Numbers& pieces,
                       double spacing, const Numbers& centre, const Numbers& spread) {
             return Reparameterised(posterior, to_vector(mode), to_vector(axes), to_vector(pieces), spacing,
                                    to_vector(centre), to_vector(spread));
           }),
           "posterior"_a, "mode"_a, "axes"_a, "pieces"_a, "spacing"_a, "centre"_a, "spread"_a)
      .def("__call__", &evaluate<Reparameterised>, "z"_a, "differentiate"_a = false)
      .def("coordinates",
           [](const Reparameterised& density, const Numbers& points) {
             const auto work = [&](Input z, Output u) { std::ranges::copy(density.coordinates(z), u.begin()); };
             return rows_of_points(density.likelihood(), points, density.size(), density.size(), work);
           })
      .def(
          "hmc",
          [](const Reparameterised& density, const Numbers& start, int n_warmup, int n_draws, std::uint64_t seed,
             double target, double length) {
            require(view(start).size() == density.size(), "the start must match the posterior");
            hmc::Chain chain;
            {
              const py::gil_scoped_release unlocked;
              auto polled = interruptible(density);
              chain = hmc::sample(polled, to_vector(start), n_warmup, n_draws, Random(seed), target, length);
            }
            return py::make_tuple(to_array(chain.draws).reshape({n_draws, -1}), chain.divergences);
          },
          "start"_a, "n_warmup"_a, "n_draws"_a, "seed"_a, "target"_a, "length"_a,
          "One chain: its draws and its number of divergent paths.");
}

}  // namespace

void bind_latent_class(py::module_& module) {
  bind_likelihood(module);
  bind_posterior(module);
  bind_reparameterised(module);
}

}  // namespace phenomix::bindings
