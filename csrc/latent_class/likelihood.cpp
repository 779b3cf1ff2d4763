#include "likelihood.hpp"

#include <numeric>

#include "vector/dispatch.hpp"
#include "vector/path.hpp"

namespace phenomix::latent_class {
namespace {

constexpr int kMaxLevels = 100'000;

bool within(const std::vector<int>& places, std::size_t size) {
  return std::ranges::all_of(places, [&](int place) { return place >= 0 && std::size_t(place) < size; });
}

void require_places(const Part& part, std::size_t n_parameters, std::size_t n_covariates) {
  for (const auto& [name, slots] : part.blocks) require(within(slots, n_parameters), "no such parameter");
  require(within(part.covariates, n_covariates), "no such covariate");
}

bool is_discrete(const Part& part) {
  return part.kind == "categorical" || part.kind == "ordinal" || part.kind == "count";
}

void require_outcomes(const Part& part, std::span<const double> outcomes) {
  require(is_discrete(part) || part.kind == "logistic" || part.kind == "biomarker", "no such kind of part");
  require(!is_discrete(part) || (part.n_levels >= 2 && part.n_levels <= kMaxLevels), "too few or too many levels");
  const int n_levels = is_discrete(part) ? part.n_levels : 2;
  const auto allowed = [&, continuous = part.kind == "biomarker"](double y) {
    return std::isnan(y) || (continuous ? std::isfinite(y) : y >= 0 && y < n_levels && y == int(y));
  };
  require(std::ranges::all_of(outcomes, allowed), "an outcome must be missing, or finite and one of its part's levels");
}

States checked(States states) {
  require(states.n_classes >= 1 && states.n_classes <= 100, "there must be 1 to 100 classes");
  require(!states.nodes.empty() && states.nodes.size() == states.weights.size(), "each node needs a weight");
  return states;
}

}  // namespace

Likelihood::Likelihood(const Data& data, States states, const Part& membership, double half_width,
                       const std::vector<Part>& parts, std::size_t n_parameters, bool pack)
    : path_(chosen_path().name),
      n_rows_(data.weights.size()),
      states_(checked(std::move(states))),
      weights_(tiled(data.weights)),
      membership_(membership, states_.n_classes, half_width),
      theta_(n_parameters),
      masses_(states_.size()),
      class_masses_(states_.n_classes) {
  const auto finite = [](double value) { return std::isfinite(value); };
  require(n_rows_ > 0 && data.covariates.size() % n_rows_ == 0 && data.outcomes.size() == n_rows_ * parts.size(),
          "every column needs a value for each patient");
  require(std::ranges::all_of(data.covariates, finite), "covariates must be finite");
  require(std::ranges::all_of(data.weights, [&](double w) { return finite(w) && w >= 0; }), "weights must be counts");
  total_weight_ = std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
  for (std::size_t at = 0; at < data.covariates.size(); at += n_rows_) {
    covariates_.push_back(tiled(data.covariates.subspan(at, n_rows_)));
  }
  require_places(membership, n_parameters, covariates_.size());
  for (std::size_t p = 0; p < parts.size(); ++p) {
    require_places(parts[p], n_parameters, covariates_.size());
    require(within(parts[p].parents, parts.size()), "no such parent");
    require_outcomes(parts[p], data.outcomes.subspan(p * n_rows_, n_rows_));
  }
  for (const auto& [part, sides] : data.censoring) require(sides.size() == n_rows_, "censoring needs every patient");
  add_parts(data, parts, pack);
  evidence_.log.resize(states_.size()), evidence_.divisor.resize(states_.size());
}

void Likelihood::add_parts(const Data& data, const std::vector<Part>& parts, bool pack) {
  const auto outcomes = [&](int p) { return data.outcomes.subspan(p * n_rows_, n_rows_); };
  std::vector<int> place;  // Of each part among the components of its kind.
  std::vector<char> is_parent(parts.size());
  int n_discrete = 0, n_biomarkers = 0;
  for (const Part& part : parts) {
    place.push_back(is_discrete(part) ? n_discrete++ : part.kind == "biomarker" ? n_biomarkers++ : -1);
    for (int parent : part.parents) is_parent[parent] |= is_discrete(part);
  }
  // Packing pays while filling a table costs much less than looking every patient up in it.
  const std::size_t most_patterns = pack ? std::clamp<std::size_t>(n_rows_ / 64, 64, 256) : 0;

  for (int p = 0; p < int(parts.size()); ++p) {
    const Part& part = parts[p];
    if (part.kind == "logistic") {
      logistic_.emplace_back(part, outcomes(p), states_);
    } else if (part.kind == "biomarker") {
      std::vector<Biomarker::Parent> parents;
      for (int parent : part.parents) {
        const bool continuous = parts[parent].kind == "biomarker";
        require(!continuous || parent < p, "a biomarker must follow the biomarkers that it depends on");
        parents.push_back(continuous ? Biomarker::Parent{place[parent], {}}
                                     : Biomarker::Parent{-1, tiled(outcomes(parent))});
      }
      const auto sides = data.censoring.contains(p) ? data.censoring.at(p) : std::span<const double>();
      biomarkers_.emplace_back(part, outcomes(p), sides, std::move(parents), states_);
    } else {
      const int parent = part.parents.empty() ? -1 : part.parents[0], n_given = parent < 0 ? 0 : parts[parent].n_levels;
      require(parent < 0 ||
                  (part.parents.size() == 1 && is_discrete(parts[parent]) && n_given <= kMaxLevels / part.n_levels),
              "a discrete part depends on at most one other, with few levels");
      const Discrete& column =
          discrete_.emplace_back(part, states_, parent < 0 ? -1 : place[parent], n_given, is_parent[p]);
      std::vector<int> cells(n_rows_);
      for (std::size_t row = 0; row < n_rows_; ++row) {
        cells[row] = column.cell(outcomes(p)[row], parent < 0 ? NAN : outcomes(parent)[row]);
      }
      patterns_.absorb(place[p], cells, column.n_cells(), most_patterns);
    }
  }
  patterns_.finish(states_.size());
}

Tile Likelihood::tile(std::size_t index) const {
  const std::size_t size = std::min<std::size_t>(kRows, n_rows_ - index * kRows);
  return {index, static_cast<int>((size + kLanes - 1) / kLanes), covariates_};
}

void Likelihood::record(std::span<const double> theta) {
  tape_.clear();
  for (std::size_t i = 0; i < theta_.size(); ++i) theta_[i] = tape_.record(theta[i]);
  membership_.prepare(theta_);
}

void Likelihood::finish(std::span<double> gradient) {
  tape_.propagate();
  for (std::size_t i = 0; i < theta_.size(); ++i) gradient[i] = tape_.adjoint(theta_[i]);
}

double Likelihood::evaluate(std::span<const double> theta, std::span<double> gradient, const ByPatient& results) {
  const std::scoped_lock lock(working_);
  record(theta);
  for (Discrete& column : discrete_) column.prepare(theta_, states_);
  for (Discrete& column : discrete_) {
    if (column.parent() >= 0) column.pair_with(discrete_[column.parent()], states_);
  }
  patterns_.prepare(discrete_);
  for (Logistic& column : logistic_) column.prepare(theta_, states_);
  for (Biomarker& column : biomarkers_) column.prepare(theta_);

  double total = 0;
  vectorised(path_, [&] {
    for (std::size_t t = 0; t < weights_.size(); ++t) total += evaluate_tile(tile(t), !gradient.empty(), results);
  });
  if (gradient.empty()) return total;
  patterns_.differentiate(discrete_, tape_);
  finish(gradient);
  return total;
}

double Likelihood::evaluate_tile(const Tile& tile, bool differentiate, const ByPatient& results) {
  const int n_nodes = states_.n_nodes();
  evidence_.n_divisors = 0;
  tile.fill(evidence_.shared, 0);
  for (int s = 0; s < states_.size(); ++s) {
    if (patterns_.empty()) tile.fill(evidence_.log[s], 0);
    if (!logistic_.empty()) tile.fill(evidence_.divisor[s], 1);
  }
  if (!patterns_.empty()) patterns_.look_up(tile, evidence_.log);
  for (Logistic& column : logistic_) column.add(tile, evidence_);
  for (Biomarker& column : biomarkers_) column.add(tile, states_, biomarkers_, evidence_);

  Column log_likelihood;
  const Column& weight = weights_[tile.index];
  mix(tile, membership_.prior(tile), differentiate || !results.classes.empty(), log_likelihood);
  report(tile, log_likelihood, results);
  if (differentiate) {
    for (Column& mass : class_masses_) tile.fill(mass, 0);
    for (int s = 0; s < states_.size(); ++s) {
      tile.each([&, &mass = masses_[s], &of_class = class_masses_[s / n_nodes]](int i) {
        of_class[i] += mass[i] *= weight[i];
      });
    }
    membership_.differentiate(tile, class_masses_, weight, tape_);
    if (!patterns_.empty()) patterns_.count(tile, masses_);
    for (const Logistic& column : logistic_) column.differentiate(tile, masses_, tape_);
    for (auto column = biomarkers_.rbegin(); column != biomarkers_.rend(); ++column) {
      column->differentiate(tile, states_, biomarkers_, masses_, tape_);
    }
  }
  return tile.add_up([&](int i) { return weight[i] * log_likelihood[i]; });
}

// With `normalise`, it leaves each state's posterior probability in `masses_`.
void Likelihood::mix(const Tile& tile, const std::vector<Column>& prior, bool normalise, Column& log_likelihood) {
  const std::vector<Column>& logs = evidence_.log;
  Column top, total;
  tile.each([&](int i) { top[i] = logs[0][i], total[i] = Vector{}; });
  for (int s = 1; s < states_.size(); ++s) tile.each([&, &log = logs[s]](int i) { top[i] = max(top[i], log[i]); });
  // States this far below the best count for nothing, and any further would bring slow subnormal numbers.
  const double floor = logistic_.empty() ? -200 : -700;
  if (states_.size() == 2) {  // One exponential serves both.
    tile.each([&, first = masses_.data()](int i) {
      const Vector gap = logs[1][i] - logs[0][i], lesser = exp(max(-abs(gap), floor)), one = Vector{} + 1;
      first[0][i] = if_negative(gap, one, lesser), first[1][i] = if_negative(gap, lesser, one);
    });
  }
  for (int s = 0; s < states_.size(); ++s) {
    Column& mass = masses_[s];
    if (states_.size() != 2) tile.each([&, &log = logs[s]](int i) { mass[i] = exp(max(log[i] - top[i], floor)); });
    if (!logistic_.empty()) tile.each([&, &divisor = evidence_.divisor[s]](int i) { mass[i] /= divisor[i]; });
    tile.each([&, &of_class = prior[s / states_.n_nodes()], of_node = states_.weights[s % states_.n_nodes()]](int i) {
      total[i] += mass[i] *= of_class[i] * of_node;
    });
  }
  tile.each([&](int i) {
    // The last term is zero, or NaN where the logarithm, which reads bits, would hide one.
    log_likelihood[i] = evidence_.shared[i] + top[i] + log(total[i]) + (total[i] - total[i]);
  });
  if (!normalise) return;
  tile.each([&](int i) { total[i] = 1 / total[i]; });
  for (Column& mass : masses_) tile.each([&](int i) { mass[i] *= total[i]; });
}

[[gnu::noinline]] void Likelihood::report(const Tile& tile, const Column& log_likelihood,
                                          const ByPatient& results) const {
  const std::size_t first = tile.index * kRows;
  const int size = static_cast<int>(std::min<std::size_t>(kRows, n_rows_ - first));
  const auto add = [&](std::span<double> to, int k, const Column& values) {
    if (to.empty()) return;
    for (int row = 0; row < size; ++row) to[k * n_rows_ + first + row] += values.get(row);
  };
  add(results.log_likelihood, 0, log_likelihood);
  for (int s = 0; s < states_.size(); ++s) add(results.classes, s / states_.n_nodes(), masses_[s]);
}

void Likelihood::shares(std::span<const double> theta, std::span<double> shares, std::span<double> gradient) {
  const std::scoped_lock lock(working_);
  record(theta);
  std::ranges::fill(shares, 0);
  vectorised(path_, [&] {
    for (std::size_t t = 0; t < weights_.size(); ++t) {
      const Tile tile = this->tile(t);
      const std::vector<Column>& prior = membership_.prior(tile);
      for (int k = 0; k < states_.n_classes; ++k) {
        shares[k] +=
            tile.add_up([&, &mass = class_masses_[k]](int i) { return mass[i] = weights_[t][i] * prior[k][i]; });
        if (k + 1 < states_.n_classes) tile.fill(class_masses_[k], 0);
      }
      // The derivative of p is p times that of log p.
      if (!gradient.empty()) membership_.differentiate(tile, class_masses_, class_masses_.back(), tape_);
    }
  });
  if (!gradient.empty()) finish(gradient);
  for (double& value : shares) value /= total_weight_;
  for (double& value : gradient) value /= total_weight_;
}

}  // namespace phenomix::latent_class
