// Finds a good mode before Gibbs sampling starts, by stepwise (online) EM: each minibatch of patients
// moves the expected counts of the tokens part of the way to its own. Nothing is drawn, and no pass is kept.
//
// Plain EM lets a token vote for its own phenotype, and so spreads each record over too many. Collapsed methods leave
// the token out. Here a patient's expected count n shrinks to n^2 / (n + 1), which is about n - 1 when n is large.
#pragma once

#include "model.hpp"
#include "threads.hpp"
#include "vector/path.hpp"

namespace phenomix {

struct WarmUpState {
  Activations activations;  // These and the strengths give each patient's prior, and do not change.
  std::vector<double> strengths;
  Table<float> theta;         // Patients by phenotypes: the shrunken counts with the prior.
  Table<float> token_counts;  // The expected n_spv.
  std::uint64_t n_sweeps;
};

class WarmUp {
 public:
  // The steps shorten over `n_passes`.
  WarmUp(const Records& records, Table<float> token_prior, WarmUpState state, std::uint64_t n_passes, int n_threads,
         Interrupt interrupt);

  // One pass over the patients. Returns the tokens' log-likelihood given Theta and Phi.
  double sweep();

  const WarmUpState& state() const { return state_; }
  const Table<float>& phi() const { return phi_.weights; }

 private:
  struct Minibatch {
    std::vector<int> blocks;
    InvertedIndex index;
  };

  double update_patients(int block, int thread);
  void update_tokens(int block, int thread, const InvertedIndex& index, float step);
  void set_weights(int block);
  void normalise();

  const Records& records_;
  const VectorPath& path_ = chosen_path();
  WarmUpState state_;
  Table<float> token_prior_;
  std::uint64_t n_passes_;
  Threads threads_;
  Phi phi_;  // Normalised between minibatches.
  std::vector<Minibatch> minibatches_;
  std::vector<Scratch> scratches_;
};

}  // namespace phenomix
