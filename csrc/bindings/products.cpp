#include "products.hpp"

#include "arrays.hpp"

namespace phenomix::bindings {
namespace {

// Binds `multiply` as a function of a SciPy csr_array and a matrix. `n_rows` gives the height of its result.
template <class T>
void bind(py::module_& module, const char* name, void (*multiply)(const SparseRows&, Dense<const float>, Dense<T>),
          int (*n_rows)(const SparseRows&)) {
  using namespace py::literals;
  module.def(
      name,
      [=](const py::object& matrix, const Array<float>& dense) {
        require(matrix.attr("format").cast<std::string>() == "csr", "expected compressed sparse rows");
        require(dense.ndim() == 2 && std::max(dense.shape(0), dense.shape(1)) <= INT32_MAX, "expected a matrix");
        const auto starts = matrix.attr("indptr").cast<Array<std::int64_t>>();
        const auto columns = matrix.attr("indices").cast<Array<std::int32_t>>();
        const auto values = matrix.attr("data").cast<Array<float>>();
        const int n_columns = matrix.attr("shape").cast<std::pair<int, int>>().second;
        const SparseRows sparse{view(starts), view(columns), view(values), n_columns};

        const int height = static_cast<int>(dense.shape(0)), width = static_cast<int>(dense.shape(1));
        Array<T> result({n_rows(sparse), width});
        const Dense<T> cells{result.mutable_data(), n_rows(sparse), width};
        {
          py::gil_scoped_release released;
          multiply(sparse, {dense.data(), height, width}, cells);
        }
        return result;
      },
      "sparse"_a, "dense"_a);
}

}  // namespace

void bind_products(py::module_& module) {
  bind(module, "product", product, [](const SparseRows& sparse) { return sparse.n_rows(); });
  bind(module, "product_sums", product_sums, [](const SparseRows&) { return 2; });
  bind(module, "transposed_product", transposed_product, [](const SparseRows& sparse) { return sparse.n_columns; });
}

}  // namespace phenomix::bindings
