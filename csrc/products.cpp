#include "products.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

#include "check.hpp"
#include "table.hpp"
#include "vector/dispatch.hpp"
#include "vector/path.hpp"

namespace phenomix {
namespace {

using Four = float __attribute__((vector_size(16)));
using Eight = float __attribute__((vector_size(32)));  // Sixteen would mostly be padding.

// The dense matrix is taken a panel of columns at a time, so that a row of it fits in registers and all in the cache.
constexpr int most_vectors = 6;  // In a panel's row. More were no faster.

template <class Floats, int n_vectors>
struct alignas(sizeof(Floats)) Row {
  static constexpr int width = sizeof(Floats) / sizeof(float), n_lanes = n_vectors * width;
  Floats vectors[n_vectors] = {};

  // Through a copy, or the compiler would keep the row in memory for the sake of an `n` that it does not know.
  void read(const float* from, int n) {
    float cells[n_lanes] = {};
    std::copy_n(from, n, cells);
    std::memcpy(vectors, cells, sizeof cells);
  }

  void write(float* to, int n) const {
    float cells[n_lanes];
    for (int part = 0; part < n_vectors; ++part) std::memcpy(cells + part * width, &vectors[part], sizeof(Floats));
    std::copy_n(cells, n, to);
  }

  void add_multiple(float factor, const Row& terms) {
    for (int part = 0; part < n_vectors; ++part) vectors[part] += factor * terms.vectors[part];
  }
};

template <class Row>
using Panel = std::vector<Row, CacheAligned<Row>>;

void check(const SparseRows& sparse) {
  require(!sparse.starts.empty() && sparse.starts.front() == 0 && std::ranges::is_sorted(sparse.starts) &&
              sparse.starts.back() == std::ssize(sparse.columns) && sparse.columns.size() == sparse.values.size(),
          "the rows must cover the entries, in order");
  std::uint32_t last = 0;  // A negative column becomes a huge one.
  for (const std::int32_t column : sparse.columns) last = std::max(last, static_cast<std::uint32_t>(column));
  require(sparse.columns.empty() || last < static_cast<std::uint32_t>(sparse.n_columns), "a column is out of range");
}

// Calls work(type, first, n) for the n columns from `first` to `end`, with the type of the narrowest Row that holds
// them.
template <class Floats, int n_vectors = 1>
void one_panel(int first, int end, const auto& work) {
  using Narrowest = Row<Floats, n_vectors>;
  if constexpr (n_vectors < most_vectors)
    if (end - first > Narrowest::n_lanes) return one_panel<Floats, n_vectors + 1>(first, end, work);
  work(std::type_identity<Narrowest>{}, first, end - first);
}

template <class Floats>
void all_panels(const SparseRows& sparse, int n_columns, const auto& work) {
  constexpr int widest = Row<Floats, most_vectors>::n_lanes;
  check(sparse);
  for (int first = 0; first < n_columns; first += widest)
    one_panel<Floats>(first, std::min(first + widest, n_columns), work);
}

void for_each_panel(const SparseRows& sparse, int n_columns, const auto& work) {
  const std::string_view path = chosen_path().name;
  if (path == "portable") return all_panels<Four>(sparse, n_columns, work);
  vectorised(path, [&] { all_panels<Eight>(sparse, n_columns, work); });
}

template <class Row>
Panel<Row> panel_of(Dense<const float> dense, int first, int n) {
  Panel<Row> panel(dense.n_rows);
  for (int row = 0; row < dense.n_rows; ++row) panel[row].read(dense[row] + first, n);
  return panel;
}

template <class Row>
Row row_product(const SparseRows& sparse, int row, const Panel<Row>& panel) {
  Row sums;
  for (auto entry = sparse.starts[row]; entry < sparse.starts[row + 1]; ++entry)
    sums.add_multiple(sparse.values[entry], panel[sparse.columns[entry]]);
  return sums;
}

}  // namespace

void product(const SparseRows& sparse, Dense<const float> dense, Dense<float> result) {
  require(dense.n_rows == sparse.n_columns, "the dense matrix needs a row for each column of the sparse one");
  for_each_panel(sparse, dense.n_columns, [&]<class Row>(std::type_identity<Row>, int first, int n) {
    const auto panel = panel_of<Row>(dense, first, n);
    for (int row = 0; row < sparse.n_rows(); ++row) row_product(sparse, row, panel).write(result[row] + first, n);
  });
}

void product_sums(const SparseRows& sparse, Dense<const float> dense, Dense<double> result) {
  require(dense.n_rows == sparse.n_columns, "the dense matrix needs a row for each column of the sparse one");
  for_each_panel(sparse, dense.n_columns, [&]<class Row>(std::type_identity<Row>, int first, int n) {
    const auto panel = panel_of<Row>(dense, first, n);
    constexpr int n_lanes = Row::n_lanes;
    std::array<double, n_lanes> sums{}, squares{};
    for (int row = 0; row < sparse.n_rows(); ++row) {
      float cells[n_lanes];
      row_product(sparse, row, panel).write(cells, n_lanes);
      for (int lane = 0; lane < n_lanes; ++lane) {
        const double cell = cells[lane];
        sums[lane] += cell;
        squares[lane] += cell * cell;
      }
    }
    std::copy_n(sums.data(), n, result[0] + first);
    std::copy_n(squares.data(), n, result[1] + first);
  });
}

void transposed_product(const SparseRows& sparse, Dense<const float> dense, Dense<float> result) {
  require(dense.n_rows == sparse.n_rows(), "the dense matrix needs a row for each row of the sparse one");
  for_each_panel(sparse, dense.n_columns, [&]<class Row>(std::type_identity<Row>, int first, int n) {
    Panel<Row> sums(sparse.n_columns);
    for (int row = 0; row < sparse.n_rows(); ++row) {
      Row terms;
      terms.read(dense[row] + first, n);
      for (auto entry = sparse.starts[row]; entry < sparse.starts[row + 1]; ++entry)
        sums[sparse.columns[entry]].add_multiple(sparse.values[entry], terms);
    }
    for (int row = 0; row < result.n_rows; ++row) sums[row].write(result[row] + first, n);
  });
}

}  // namespace phenomix
