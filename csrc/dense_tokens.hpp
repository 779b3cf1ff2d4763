// Z given Theta and Phi, a patient at a time. A token's repeats share one pass over all the phenotypes, and only the
// counts n_dp are stored.
#pragma once

#include "token_step.hpp"

namespace phenomix {

class DenseTokens : public TokenStep {
 public:
  DenseTokens(const Records& records, const ActivationState& state, Table<std::int32_t>& patient_counts, int n_threads);

  // The log-likelihood is that given Theta and Phi.
  double draw(const Phi& phi, PhenotypeStep& phenotypes, ActivationStep* activations, Threads& threads,
              Random random) override;

 private:
  // Gamma draws are quickest in long runs, so this many patients draw together.
  static constexpr int batch = 32;

  struct Workspace {
    Scratch scratch;
    Table<float> theta;
  };

  void draw_theta(int first, int last, Table<float>& theta, Random& random) const;

  const Records& records_;
  const VectorPath& path_ = chosen_path();
  const ActivationState& state_;
  Table<std::int32_t>& patient_counts_;
  std::vector<Workspace> workspaces_;
};

}  // namespace phenomix
