// Products of a sparse matrix and a dense one, on which Phenotyper's base learners spend most of their time.
// Each sum takes its terms in the order that they are stored, so a result depends on no other row or column.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace phenomix {

// Compressed sparse rows.
struct SparseRows {
  std::span<const std::int64_t> starts;
  std::span<const std::int32_t> columns;
  std::span<const float> values;
  int n_columns;

  int n_rows() const { return static_cast<int>(starts.size()) - 1; }
};

// A matrix in row-major order, without padding.
template <class T>
struct Dense {
  T* cells;
  int n_rows, n_columns;

  T* operator[](int row) const { return cells + static_cast<std::size_t>(row) * n_columns; }
};

// result = sparse * dense
void product(const SparseRows& sparse, Dense<const float> dense, Dense<float> result);

// The two rows of `result` are the column sums of sparse * dense and of its squares. The product is never stored.
void product_sums(const SparseRows& sparse, Dense<const float> dense, Dense<double> result);

// result = sparse' * dense
void transposed_product(const SparseRows& sparse, Dense<const float> dense, Dense<float> result);

}  // namespace phenomix
