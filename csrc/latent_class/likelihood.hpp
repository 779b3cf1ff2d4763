// The likelihood of a latent class model, with each patient's class and random effect summed out:
//   sum over patients of weight * log sum over states of P(class | x) * P(node) * product over parts of f(y | state).
#pragma once

#include <mutex>
#include <string_view>

#include "biomarker.hpp"
#include "logistic.hpp"
#include "membership.hpp"
#include "patterns.hpp"

namespace phenomix::latent_class {

// Each array holds a run of patients for each column. NaN is a missing outcome.
struct Data {
  std::span<const double> covariates, outcomes, weights;
  std::map<int, std::span<const double>> censoring;  // By part.
};

// Where to add results for each patient, if they are wanted.
struct ByPatient {
  std::span<double> log_likelihood{}, classes{};  // The latter is classes by patients.
};

class Likelihood {
 public:
  // Without `pack`, not even the last bit of a patient's result depends on the other patients.
  Likelihood(const Data& data, States states, const Part& membership, double half_width, const std::vector<Part>& parts,
             std::size_t n_parameters, bool pack);

  std::size_t n_rows() const { return n_rows_; }
  std::size_t n_parameters() const { return theta_.size(); }
  int n_classes() const { return states_.n_classes; }
  int n_states() const { return states_.size(); }

  // Returns the log-likelihood, and writes its gradient unless that is empty.
  double evaluate(std::span<const double> theta, std::span<double> gradient, const ByPatient& results = {});

  // Writes each class's share of the cohort as expected from covariates alone, and the last share's gradient.
  void shares(std::span<const double> theta, std::span<double> shares, std::span<double> gradient);

 private:
  void add_parts(const Data& data, const std::vector<Part>& parts, bool pack);
  void record(std::span<const double> theta);
  void finish(std::span<double> gradient);
  Tile tile(std::size_t index) const;
  double evaluate_tile(const Tile& tile, bool differentiate, const ByPatient& results);
  void mix(const Tile& tile, const std::vector<Column>& prior, bool normalise, Column& log_likelihood);
  void report(const Tile& tile, const Column& log_likelihood, const ByPatient& results) const;

  std::string_view path_;  // The vector path.
  std::size_t n_rows_;
  double total_weight_ = 0;
  States states_;
  std::vector<std::vector<Column>> covariates_;
  std::vector<Column> weights_;
  Membership membership_;
  std::vector<Discrete> discrete_;
  Patterns patterns_;
  std::vector<Logistic> logistic_;
  std::vector<Biomarker> biomarkers_;

  std::mutex working_;  // The components, and all that follows, hold the work of one evaluation.
  Tape tape_;
  std::vector<Scalar> theta_;
  Evidence evidence_;
  Masses masses_, class_masses_;
};

}  // namespace phenomix::latent_class
