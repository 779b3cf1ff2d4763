// Z given Phi with Theta summed out, for records that are short beside the number of phenotypes (Magnusson et al.
// 2018).
//
// With f_p = min(B_p, B*), a token's conditional splits in two:
//   (r_dp + n_dp) phi_vp  =  f_p phi_vp  +  (r_dp - f_p + n_dp) phi_vp.
// The first part is the same for every patient, so it is summed once for each token of the vocabulary. The second is
// zero but for a patient's active or used phenotypes, which she keeps in a short list (vector/sparse.hpp).
//
// A thread goes through the vocabulary and visits the patients who hold each token, so it reads a row of Phi only once.
// Each patient still meets her tokens in order, with her own random numbers, so the result is that of a scan by
// patient.
#pragma once

#include "token_step.hpp"

namespace phenomix {

class SparseTokens : public TokenStep {
 public:
  SparseTokens(const Records& records, const ActivationState& state, std::vector<std::uint16_t>& z, Threads& threads);

  // The log-likelihood is the sum of each token's, given Phi and the patient's other tokens.
  double draw(const Phi& phi, PhenotypeStep& phenotypes, ActivationStep* activations, Threads& threads,
              Random random) override;

 private:
  // The patients that one task scans, and the memory of their lists.
  struct Shard {
    int first, last;
    InvertedIndex index;
    Table<std::uint16_t> phenotypes;
    Table<float> weights;
  };

  void make_lists(Shard& shard, const float* floors);
  void count_phenotypes(int patient, std::int32_t* counts) const;

  const Records& records_;
  const VectorPath& path_ = chosen_path();
  const ActivationState& state_;
  std::vector<std::uint16_t>& z_;  // During a scan, each token's place in its patient's list.
  int n_phenotypes_;
  std::vector<Shard> shards_;
  std::vector<PhenotypeList> lists_;
};

}  // namespace phenomix
